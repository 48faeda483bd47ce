# example: restart nginx -> {"name": "nginx"}
# example: restart the nginx service -> {"name": "nginx"}
# example: restart service nginx -> {"name": "nginx"}
# example: systemctl restart nginx -> {"name": "nginx"}
# example: service nginx restart -> {"name": "nginx"}
# example: bounce nginx -> {"name": "nginx"}
# example: systemctl restart nginx.service -> {"name": "nginx.service"}
def service_restart(name: str) -> str:
    """Restarts a service on this machine."""
    service = restart_service(name=name)
    return f"Restarted {service['name']} on {service['host']}. Its state: {service['state']}."
