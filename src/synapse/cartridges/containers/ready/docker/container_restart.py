# example: docker restart web -> {"container": "web"}
# example: restart the web container -> {"container": "web"}
# example: restart container web -> {"container": "web"}
# values: container is not docker, exited
def container_restart(container: str) -> str:
    """Restarts a Docker container."""
    return docker_restart(container=container)
