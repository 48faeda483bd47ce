# example: is nginx running -> {"name": "nginx"}
# example: is nginx still running -> {"name": "nginx"}
# example: is the nginx service running -> {"name": "nginx"}
# example: is the nginx service up -> {"name": "nginx"}
# example: is nginx active -> {"name": "nginx"}
# example: check if nginx is running -> {"name": "nginx"}
# example: check whether nginx is running -> {"name": "nginx"}
# example: check the nginx service -> {"name": "nginx"}
# example: nginx service status -> {"name": "nginx"}
# example: status of the nginx service -> {"name": "nginx"}
# example: what is the status of the nginx service -> {"name": "nginx"}
# example: systemctl status nginx -> {"name": "nginx"}
# example: service nginx status -> {"name": "nginx"}
# example: is nginx.service running -> {"name": "nginx.service"}
# example: systemctl status nginx.service -> {"name": "nginx.service"}
# example: is nginx up -> {"name": "nginx"}
# example: is nginx alive -> {"name": "nginx"}
# example: nginx status -> {"name": "nginx"}
# example: status of nginx -> {"name": "nginx"}
# example: how long has nginx been running -> {"name": "nginx"}
# example: is nginx.service up -> {"name": "nginx.service"}
# example: how long has nginx been up -> {"name": "nginx"}
def service_status(name: str) -> str:
    """Whether a service or daemon is running on this machine."""
    service = get_service_status(name=name)
    if not service["found"]:
        return f"A service or process named `{name}` is **not running** on {service['host']}: there is none."
    details = [service["state"]]
    details += [f"PID {service['pid']}"] if service["pid"] else []
    details += [f"since {service['since']}"] if service["since"] else []
    details += [service["enabled"]] if service["enabled"] else []
    verdict = "running" if service["running"] else "not running"
    return f"{service['name']} is **{verdict}** on {service['host']}: {', '.join(details)}."
