# example: uptime
# example: system uptime
# example: show uptime
# example: check uptime
# example: what is the uptime
# example: what is the system uptime
# example: how long has the server been up
# example: how long has this server been up
# example: how long has this machine been up
# example: how long has the machine been up
# example: how long has the system been up
# example: how long has the system been running
# example: how long has the server been running
# example: how long has this machine been running
# example: when was the last reboot
# example: when did the server last reboot
# example: when did this machine boot
# example: last boot time
# example: how long since the last reboot
# example: when was the server last rebooted
# example: when was this server last rebooted
# example: when did this server last reboot
# example: show the uptime
# example: how long has the system been up for
def uptime() -> str:
    """How long this machine has been up, and when it booted."""
    info = get_system_info()
    return f"{info['host']} has been up for **{info['uptime']}**, since {info['booted'].replace('T', ' ')}."
