# example: ip address
# example: ip addresses
# example: ip addr
# example: ifconfig
# example: what is my ip
# example: what is my ip address
# example: what is my local ip
# example: what is the ip address
# example: what is the ip address of this machine
# example: what is the server's ip
# example: show ip addresses
# example: show my ip address
# example: network interfaces
# example: list network interfaces
# example: show network interfaces
# example: network usage
# example: how much network traffic has there been
# example: what is this machine's ip
# example: what ip does this machine have
# example: local ip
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
