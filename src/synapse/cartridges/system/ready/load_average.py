# example: load
# example: load average
# example: load avg
# example: system load
# example: server load
# example: check the load
# example: show load average
# example: show the load average
# example: what is the load
# example: what is the load average
# example: what is the system load
# example: what is the current load
# example: how high is the load
# example: how loaded is the server
# example: is the server overloaded
# example: is the machine under load
# example: is the load high
# example: how is the load
# example: load averages
# example: how busy is the server
# example: how busy is this server
# example: is this server overloaded
# example: show the load
# example: how loaded is this server
def load_average() -> str:
    """The system's load average over 1, 5 and 15 minutes, against its cores."""
    load = get_load_average()
    return (
        f"The load on {load['host']} is **{load['load1']}** over 1 minute, {load['load5']} over 5 and "
        f"{load['load15']} over 15. A load of {load['cores']} keeps every core busy."
    )
