# example: system status
# example: system health
# example: server status
# example: server health
# example: health check
# example: check system health
# example: check the system
# example: check the server
# example: show system status
# example: system overview
# example: give me a system overview
# example: how is the server doing
# example: how is the system doing
# example: how is this machine doing
# example: how's the server
# example: is the server healthy
# example: is the system healthy
# example: is the server ok
# example: resource usage
# example: show resource usage
# example: cpu and memory usage
# example: show cpu and memory usage
# example: check cpu, memory and disk
# example: give me a health check
# example: how is this server
# example: is this server ok
# example: system stats
# example: system resources
# example: memory and cpu usage
# example: system report
def system_health() -> str:
    """An overview of this machine: CPU, load, memory, disks and uptime, with what is nearly used up."""
    cpu, load, memory, info = get_cpu_usage(), get_load_average(), get_memory_usage(), get_system_info()
    rows = [
        ("CPU", f"{cpu['percent']}% busy", cpu["percent"] >= 90),
        (
            "Load",
            f"{load['load5']} over 5 minutes, cores: {load['cores']}",
            load["load5"] > 2 * load["cores"],
        ),
        ("Memory", f"{memory['percent']}% used, {memory['available']} available", memory["percent"] >= 90),
    ]
    for disk in list_disks():
        tight = max(disk["percent"], disk["inodes_percent"]) >= 90
        rows.append((f"Disk {disk['mount']}", f"{disk['percent']}% full, {disk['free']} free", tight))
    high = [row[0] for row in rows if row[2]]
    verdict = f"Running high: **{', '.join(high)}**." if high else "Nothing is running high."
    lines = [f"- {row[0]}: {row[1]}" for row in rows]
    return "\n".join([f"{info['host']} has been up for {info['uptime']}. {verdict}", "", *lines])
