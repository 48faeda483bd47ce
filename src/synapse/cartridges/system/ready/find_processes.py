# example: pgrep nginx -> {"name": "nginx"}
# example: find process nginx -> {"name": "nginx"}
# example: find the nginx process -> {"name": "nginx"}
# example: find processes named nginx -> {"name": "nginx"}
# example: what is the pid of nginx -> {"name": "nginx"}
# example: pid of nginx -> {"name": "nginx"}
# example: how many nginx processes are running -> {"name": "nginx"}
# example: how much memory is nginx using -> {"name": "nginx"}
# example: how much memory does nginx use -> {"name": "nginx"}
# example: how much ram is nginx using -> {"name": "nginx"}
# example: how much cpu is nginx using -> {"name": "nginx"}
# example: memory usage of nginx -> {"name": "nginx"}
# example: cpu usage of nginx -> {"name": "nginx"}
# example: nginx memory usage -> {"name": "nginx"}
# example: how much cpu does nginx use -> {"name": "nginx"}
def find_processes(name: str) -> str:
    """The processes whose name or command contains a word, with their PIDs, CPU and memory."""
    found = list_processes(name=name, sort_by="memory", limit=1000)
    if not found["count"]:
        return f"No process on {found['host']} matches `{name}`."
    cpu = sum([p["cpu_percent"] for p in found["processes"]])
    memory = sum([p["memory_bytes"] for p in found["processes"]]) / 2**20
    rows = [
        f"    {p['pid']:>7}  {p['user']}  {p['cpu_percent']}%  {p['memory']}  {p['command'] or p['name']}"
        for p in found["processes"][:20]
    ]
    counted = "1 process" if found["count"] == 1 else f"{found['count']} processes"
    title = f"Matching `{name}` on {found['host']}: **{counted}**, using {cpu:.1f}% of a core and {memory:.0f} MiB."
    return "\n".join([title, "", *rows])
