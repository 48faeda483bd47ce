# example: how is the server doing
# phrasing: is everything ok
# phrasing: is the server healthy
# phrasing: how is the server doing
# phrasing: health check
# phrasing: check the system
# phrasing: give me a health check
# phrasing: system report
# phrasing: system status
# phrasing: system health
# phrasing: system overview
# phrasing: how's the server
# phrasing: is the server ok
# phrasing: resource usage
# phrasing: system stats
# phrasing: system resources
# phrasing: cpu and memory usage
# phrasing: check cpu, memory and disk
# phrasing: memory and cpu usage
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
