# example: uptime
# phrasing: how long has the machine been up
# phrasing: when did the machine last restart
# phrasing: when was the machine last restarted
# phrasing: when was the machine last booted
# phrasing: how long since the last restart
# phrasing: what is the uptime
# phrasing: system uptime
# phrasing: how long has the system been running
# phrasing: when was the last reboot
# phrasing: when did this machine boot
# phrasing: last boot time
# phrasing: how long since the last reboot
def uptime() -> str:
    """How long this machine has been up, and when it booted."""
    info = get_system_info()
    return f"{info['host']} has been up for **{info['uptime']}**, since {info['booted'].replace('T', ' ')}."
