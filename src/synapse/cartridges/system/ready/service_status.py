# example: is nginx running -> {"name": "nginx"}
# example: is nginx.service running -> {"name": "nginx.service"}
# phrasing: is {name} running
# phrasing: is {name} up
# phrasing: what is the status of {name}
# phrasing: is {name} active
# phrasing: check if {name} is running
# phrasing: check the {name} service
# phrasing: is {name} alive
# phrasing: {name} status
# phrasing: status of {name}
# phrasing: is the {name} service running
# phrasing: is the {name} service up
# phrasing: {name} service status
# phrasing: systemctl status {name}
# phrasing: how long has {name} been running
# phrasing: how long has {name} been up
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
import re


def _is_plain(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_@:.-]*", name))


def service_status(name: str) -> str:
    """Whether a service or daemon is running on this machine."""
    service = get_service_status(name=name)
    if not service["found"]:
        unknown = f"{service['host']} has no service or process named exactly `{name}`."
        if not service["near"]:
            raise NotSure(unknown)
        states = [
            f"- `{each}`: {get_service_status(name=each)['state']}"
            for each in service["near"]
            if _is_plain(each)
        ]
        return "\n".join([f"{unknown} These have similar names:", "", *states])
    details = [service["state"]]
    details += [f"PID {service['pid']}"] if service["pid"] else []
    details += [f"since {service['since']}"] if service["since"] else []
    details += [service["enabled"]] if service["enabled"] else []
    verdict = "running" if service["running"] else "not running"
    return f"{service['name']} is **{verdict}** on {service['host']}: {', '.join(details)}."
