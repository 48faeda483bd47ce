# example: docker logs web -> {"container": "web"}
# example: logs of the web container -> {"container": "web"}
# example: show the logs of the web container -> {"container": "web"}
# example: show logs for the web container -> {"container": "web"}
# example: show logs for container web -> {"container": "web"}
# example: last 20 log lines of the web container -> {"container": "web", "lines": 20}
# example: docker logs --tail 20 web -> {"container": "web", "lines": 20}
def container_logs(container: str, lines: int = 50) -> str:
    """The last lines of a Docker container's log."""
    found = docker_logs(container=container, lines=lines)
    return "\n".join([f"The log of {container}:", "", *["    " + line for line in found or ["(empty)"]]])
