# example: what is my ip address
# phrasing: ip address
# phrasing: ip addresses
# phrasing: ifconfig
# phrasing: ip addr
# phrasing: what is my local ip
# phrasing: what is the server's ip
# phrasing: network interfaces
# phrasing: network usage
# phrasing: how much network traffic has there been
# harmless: local
def network_addresses() -> str:
    """This machine's network interfaces, with their IP addresses and traffic since boot."""
    found = list_network_interfaces()
    rows = [
        f"| {i['name']} | {'up' if i['up'] else 'down'} | {', '.join(i['addresses'])} | {i['received']} "
        f"| {i['sent']} |"
        for i in found["interfaces"]
        if i["addresses"]
    ]
    head = ["| Interface | State | Addresses | Received | Sent |", "|---|---|---|---|---|"]
    return "\n".join(
        [f"Interfaces on {found['host']} (behind NAT, its public address differs):", "", *head, *rows]
    )
