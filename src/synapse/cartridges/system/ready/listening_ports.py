# example: open ports
# example: listening ports
# example: list open ports
# example: list listening ports
# example: show open ports
# example: show listening ports
# example: show me the open ports
# example: what ports are open
# example: which ports are open
# example: what ports are listening
# example: which ports are listening
# example: what ports are in use
# example: which ports are in use
# example: what is listening
# example: what is listening on this machine
# example: netstat -tulpn
# example: ss -tulpn
# example: what is listening on port 8080 -> {"port": 8080}
# example: what is listening on 8080 -> {"port": 8080}
# example: who is listening on port 8080 -> {"port": 8080}
# example: what is on port 8080 -> {"port": 8080}
# example: what is running on port 8080 -> {"port": 8080}
# example: what is using port 8080 -> {"port": 8080}
# example: who is using port 8080 -> {"port": 8080}
# example: which process is using port 8080 -> {"port": 8080}
# example: which process is listening on port 8080 -> {"port": 8080}
# example: what process is using port 8080 -> {"port": 8080}
# example: is port 8080 open -> {"port": 8080}
# example: is port 8080 in use -> {"port": 8080}
# example: is port 8080 free -> {"port": 8080}
# example: is anything listening on port 8080 -> {"port": 8080}
# example: check port 8080 -> {"port": 8080}
# example: which ports are we listening on
# example: what services are listening
# example: is anything running on port 8080 -> {"port": 8080}
# example: is anything using port 8080 -> {"port": 8080}
# example: is port 8080 taken -> {"port": 8080}
# example: is port 8080 listening -> {"port": 8080}
# example: is port 8080 available -> {"port": 8080}
# example: which ports is this machine listening on
# example: is anything on port 8080 -> {"port": 8080}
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
    return "\n".join([f"Listening on {found['host']}:", "", *head, *rows])
