# example: restart nginx -> {"name": "nginx"}
# example: restart the nginx service -> {"name": "nginx"}
# example: restart service nginx -> {"name": "nginx"}
# example: systemctl restart nginx -> {"name": "nginx"}
# example: service nginx restart -> {"name": "nginx"}
# example: bounce nginx -> {"name": "nginx"}
# example: systemctl restart nginx.service -> {"name": "nginx.service"}
# values: name is not machine, server, system, computer, box, host, vm, pc, laptop, cluster, node, nodes,
#   linux, os, internet, network, wifi, services, processes, containers, pods, deployments, jobs, apps,
#   programs, things, stuff, database, db, website, site, firewall, kubernetes, k8s, swap, cache, buffers,
#   gpu, selinux, ipv4, ipv6, root, user, users, background, sleeping, zombie, defunct, orphan, child, parent,
#   current, main, errors, warnings, boot, */*, *:*, *.com, *.org, *.net, *.io, *.local
def service_restart(name: str) -> str:
    """Restarts a service on this machine."""
    service = restart_service(name=name)
    return f"Restarted {service['name']} on {service['host']}. Its state: {service['state']}."
