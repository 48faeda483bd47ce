# example: is nginx down -> {"name": "nginx"}
# example: is nginx.service down -> {"name": "nginx.service"}
# phrasing: is {name} stopped
# phrasing: is the {name} service down
# phrasing: has the {name} service stopped
# harmless: service
# values: name is not machine, server, system, computer, box, host, vm, pc, laptop, cluster, node, nodes,
#   linux, os, internet, network, wifi, services, processes, containers, pods, deployments, jobs, apps,
#   programs, things, stuff, database, db, website, site, firewall, kubernetes, k8s, swap, cache, buffers,
#   gpu, selinux, ipv4, ipv6, root, user, users, background, sleeping, zombie, defunct, orphan, child, parent,
#   current, main, errors, warnings, boot, */*, *:*, *.com, *.org, *.net, *.io, *.local
# values: name is *.service, nginx, apache*, httpd, caddy, haproxy, traefik, postgres*, mysql*, mariadb,
#   redis*, mongod, memcached, rabbitmq*, docker*, containerd, kubelet, ssh*, cron*, chrony*, postfix,
#   dovecot, fail2ban, dnsmasq, smbd, php-fpm, gunicorn, tailscaled, ollama unless service, systemctl,
#   journal, journalctl, pgrep, pid, process, is running, how much
def service_down(name: str) -> str:
    """Whether a service on this machine is down, as yes or no."""
    service = get_service_status(name=name)
    if not service["found"]:
        near = f" Similar names: {', '.join(service['near'])}." if service["near"] else ""
        raise NotSure(f"{service['host']} has no service or process named {name}.{near}")
    return f"{'No' if service['running'] else 'Yes'}. On {service['host']}, {service['name']}: {service['state']}."
