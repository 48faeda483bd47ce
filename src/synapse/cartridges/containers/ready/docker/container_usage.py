# example: docker stats
# example: container resource usage
# example: which container uses the most cpu
# example: which container is using the most cpu
# example: how much memory are the containers using
def container_usage() -> list[dict]:
    """The CPU and memory that each Docker container uses."""
    return docker_top()
