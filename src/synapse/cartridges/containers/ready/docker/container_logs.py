# example: docker logs web -> {"container": "web"}
# phrasing: logs of the {container} container
# phrasing: show logs for container {container}
# phrasing: docker logs --tail {lines} {container}
# phrasing: last {lines} log lines of the {container} container
# harmless: docker
# values: container is not docker, exited
def container_logs(container: str, lines: int = 50) -> str:
    """The last lines of a Docker container's log."""
    found = docker_logs(container=container, lines=lines)
    return "\n".join([f"The log of {container}:", "", *["    " + line for line in found or ["(empty)"]]])
