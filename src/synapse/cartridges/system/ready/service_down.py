# example: is nginx down -> {"name": "nginx"}
# example: is nginx.service down -> {"name": "nginx.service"}
# example: is the nginx service down -> {"name": "nginx"}
# example: has the nginx service stopped -> {"name": "nginx"}
# example: is nginx stopped -> {"name": "nginx"}
def service_down(name: str) -> str:
    """Whether a service on this machine is down, as yes or no."""
    service = get_service_status(name=name)
    return f"{'No' if service['running'] else 'Yes'}. On {service['host']}, {service['name']}: {service['state']}."
