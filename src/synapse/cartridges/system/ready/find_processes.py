# example: how much memory is nginx using -> {"name": "nginx"}
# phrasing: how much memory is {name} using
# phrasing: how much cpu is {name} using
# phrasing: pgrep {name}
# phrasing: find process {name}
# phrasing: find the {name} process
# phrasing: what is the pid of {name}
# phrasing: pid of {name}
# phrasing: find processes named {name}
# phrasing: memory usage of {name}
# phrasing: cpu usage of {name}
# phrasing: {name} memory usage
# phrasing: how many {name} processes are running
# values: name is not machine, server, system, computer, box, host, vm, pc, laptop, cluster, node, nodes,
#   linux, os, internet, network, wifi, services, processes, containers, pods, deployments, jobs, apps,
#   programs, things, stuff, database, db, website, site, firewall, kubernetes, k8s, swap, cache, buffers,
#   gpu, selinux, ipv4, ipv6, root, user, users, background, sleeping, zombie, defunct, orphan, child, parent,
#   current, main, errors, warnings, boot, */*, *:*, *.com, *.org, *.net, *.io, *.local
# values: name is *.service, nginx, apache*, httpd, caddy, haproxy, traefik, postgres*, mysql*, mariadb,
#   redis*, mongod, memcached, rabbitmq*, docker*, containerd, kubelet, ssh*, cron*, chrony*, postfix,
#   dovecot, fail2ban, dnsmasq, smbd, php-fpm, gunicorn, tailscaled, ollama unless service, systemctl,
#   journal, journalctl, pgrep, pid, process, is running, how much
def find_processes(name: str) -> str:
    """The processes of one name, with their PIDs, CPU and memory."""
    found = list_processes(name=name, sort_by="memory", limit=1000)
    if not found["count"]:
        unknown = f"No process on {found['host']} is named exactly `{name}`."
        if not found["near"]:
            raise NotSure(unknown)
        return f"{unknown} These have similar names: {', '.join(found['near'])}."
    cpu = sum([p["cpu_percent"] for p in found["processes"]])
    memory = sum([p["memory_bytes"] for p in found["processes"]]) / 2**20
    rows = [
        f"    {p['pid']:>7}  {p['user']}  {p['cpu_percent']}%  {p['memory']}  {p['command'] or p['name']}"
        for p in found["processes"][:20]
    ]
    counted = "1 process" if found["count"] == 1 else f"{found['count']} processes"
    title = (
        f"Named `{name}` on {found['host']}: **{counted}**, using {cpu:.1f}% of a core and {memory:.0f} MiB."
    )
    return "\n".join([title, "", *rows])
