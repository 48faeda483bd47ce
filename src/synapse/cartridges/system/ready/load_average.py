# example: what is the load average
# phrasing: show the load
# phrasing: what is the 5 minute load average
# phrasing: how loaded is the machine
# phrasing: load
# phrasing: what is the load
# phrasing: load average
# phrasing: system load
# phrasing: is the server overloaded
# phrasing: is the load high
# phrasing: how is the load
# phrasing: how high is the load
# phrasing: is the machine under load
# phrasing: how busy is the server
def load_average() -> str:
    """The system's load average over 1, 5 and 15 minutes, against its cores."""
    load = get_load_average()
    return (
        f"The load on {load['host']} is **{load['load1']}** over 1 minute, {load['load5']} over 5 and "
        f"{load['load15']} over 15. A load of {load['cores']} keeps every core busy."
    )
