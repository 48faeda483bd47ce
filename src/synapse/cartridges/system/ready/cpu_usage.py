# example: what is the cpu usage
# phrasing: cpu
# phrasing: what's the cpu at
# phrasing: how is the cpu
# phrasing: what is the cpu doing
# phrasing: how hard is the cpu working
# terms: cpu
# terms: usage, available, use, busy, load, percent, maxed out, overloaded, pegged
# harmless: much, how, high
# unlike: what is using the cpu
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
