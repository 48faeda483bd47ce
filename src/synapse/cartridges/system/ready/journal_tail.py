# example: show the journal
# example: show the journal for nginx -> {"unit": "nginx"}
# example: errors in the journal -> {"errors": true}
# example: journalctl -p err -> {"errors": true}
# phrasing: journalctl
# phrasing: tail the journal
# phrasing: show the system journal
# phrasing: journal for {unit}
# phrasing: show the system log
# phrasing: latest journal entries
# phrasing: journalctl -u {unit}
# phrasing: show logs for the {unit} service
# phrasing: tail the system log
# phrasing: last {lines} journal lines for {unit}
# phrasing: journalctl -u {unit} -n {lines}
# values: unit is not machine, server, system, computer, box, host, vm, pc, laptop, cluster, node, nodes,
#   linux, os, internet, network, wifi, services, processes, containers, pods, deployments, jobs, apps,
#   programs, things, stuff, database, db, website, site, firewall, kubernetes, k8s, swap, cache, buffers,
#   gpu, selinux, ipv4, ipv6, root, user, users, background, sleeping, zombie, defunct, orphan, child, parent,
#   current, main, errors, warnings, boot, */*, *:*, *.com, *.org, *.net, *.io, *.local
# values: unit is *.service, nginx, apache*, httpd, caddy, haproxy, traefik, postgres*, mysql*, mariadb,
#   redis*, mongod, memcached, rabbitmq*, docker*, containerd, kubelet, ssh*, cron*, chrony*, postfix,
#   dovecot, fail2ban, dnsmasq, smbd, php-fpm, gunicorn, tailscaled, ollama unless service, systemctl,
#   journal, journalctl, pgrep, pid, process, is running, how much
def journal_tail(unit: str = "", lines: int = 30, errors: bool = False) -> str:
    """The latest entries in the systemd journal: all of them, one service's, the kernel's, or only errors."""
    journal = read_journal(unit=unit, lines=lines, priority="err" if errors else "debug")
    what = ("errors" if errors else "entries") + (f" for {unit}" if unit else "")
    title = f"The latest journal {what}" if journal["lines"] else f"There are no journal {what}"
    rows = ["    " + line for line in journal["lines"]]
    return "\n".join([f"{title} on {journal['host']}.", ""] + rows + [""] + journal["notes"]).strip()
