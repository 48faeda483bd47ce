# example: docker ps -> {"stopped": false}
# example: running containers -> {"stopped": false}
# example: list running containers -> {"stopped": false}
# example: show running containers -> {"stopped": false}
# example: what containers are running -> {"stopped": false}
# example: which containers are running -> {"stopped": false}
# example: which docker containers are running -> {"stopped": false}
# example: docker ps -a
# example: list containers
# example: list docker containers
# example: show containers
# example: show all containers
# example: container status
# example: are all containers healthy
# example: are any containers down
# example: which containers have stopped
def containers(stopped: bool = True) -> list[dict]:
    """Docker containers with their state and health."""
    return docker_list(stopped=stopped)
