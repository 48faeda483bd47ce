# example: cpu
# example: cpu usage
# example: current cpu usage
# example: cpu utilization
# example: cpu load
# example: check cpu
# example: check cpu usage
# example: check the cpu
# example: check the cpu usage
# example: get cpu usage
# example: show cpu usage
# example: show me the cpu usage
# example: what is the cpu usage
# example: what's my cpu usage
# example: what is the current cpu usage
# example: what's the cpu usage right now
# example: what is the cpu load
# example: what's the cpu at
# example: how busy is the cpu
# example: how busy is the processor
# example: how is the cpu doing
# example: how much cpu is being used
# example: how much cpu is in use
# example: how much cpu am I using
# example: is the cpu busy
# example: is the cpu maxed out
# example: is cpu usage high
# example: cpu percent
# example: how is the cpu
# example: what is the cpu doing
# example: how hard is the cpu working
# example: how high is cpu usage
# example: is the cpu overloaded
# example: is the cpu pegged
def cpu_usage() -> str:
    """How busy the CPU is right now."""
    cpu = get_cpu_usage()
    cores = f"{cpu['cores']} core" + ("" if cpu["cores"] == 1 else "s")
    answer = f"The CPU on {cpu['host']} is **{cpu['percent']}% busy** ({cores})."
    if cpu["iowait_percent"] >= 5:
        answer += f" It waits for disks {cpu['iowait_percent']}% of the time."
    if cpu["steal_percent"] >= 5:
        answer += f" The hypervisor takes {cpu['steal_percent']}%."
    return answer
