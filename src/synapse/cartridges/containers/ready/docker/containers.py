# example: list containers
# example: which containers are up -> {"stopped": false}
# example: docker ps -> {"stopped": false}
# example: running containers -> {"stopped": false}
# phrasing: show containers
# phrasing: list docker containers
# phrasing: show all containers
# phrasing: container status
# phrasing: are any containers down
# phrasing: which containers have stopped
# phrasing: docker ps -a
# phrasing: are all containers healthy
# harmless: docker
def containers(stopped: bool = True) -> list[dict]:
    """Docker containers with their state and health."""
    return docker_list(stopped=stopped)
