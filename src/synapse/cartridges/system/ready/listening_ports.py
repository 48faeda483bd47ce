# example: which ports are open
# example: what is listening on port 8080 -> {"port": 8080}
# phrasing: what is on port {port}
# phrasing: what is listening
# phrasing: open ports
# phrasing: netstat -tulpn
# phrasing: ss -tulpn
# phrasing: what is listening on {port}
# phrasing: which process is using port {port}
# phrasing: who holds port {port}
# phrasing: who has port {port}
# phrasing: who owns port {port}
# phrasing: what is holding port {port}
# phrasing: what is bound to port {port}
# terms: port, listening
# terms: open, listening, use, whatuses, running, free, taken, available, hold, own, bound, occupy
# harmless: process, service, who
def listening_ports(port: int | None = None) -> str:
    """Which ports are open on this machine, or which process listens on one port."""
    found = list_listening_ports(port=port)
    if not found["ports"]:
        return f"Nothing is listening on {'any port' if port is None else f'port {port}'} on {found['host']}."
    rows = [
        f"| {p['port']}/{p['protocol']} | {p['address']} | {p['process'].replace('|', '¦') or 'unknown'} "
        f"| {p['pid'] or ''} |"
        for p in found["ports"]
    ]
    head = ["| Port | Address | Process | PID |", "|---|---|---|---|"]
    commands = sorted(
        {f"    {p['pid']}  {p['user']}  {p['command']}" for p in found["ports"] if port and p["pid"]}
    )
    return "\n".join([f"Listening on {found['host']}:", "", *head, *rows, "", *commands]).strip()
