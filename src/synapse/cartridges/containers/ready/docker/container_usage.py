# example: docker stats
# phrasing: container resource usage
# phrasing: which container uses the most cpu
# phrasing: how much memory are the containers using
# harmless: docker
def container_usage() -> list[dict]:
    """The CPU and memory that each Docker container uses."""
    return docker_top()
