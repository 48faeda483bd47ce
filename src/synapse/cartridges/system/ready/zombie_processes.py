# example: any zombie processes
# phrasing: any zombies
# terms: zombie, defunct
# terms: processes, zombies
# harmless: running, count
def zombie_processes() -> str:
    """Zombie (defunct) processes, which have ended but have not been collected by their parent."""
    found = list_processes(status="zombie", limit=50)
    if not found["count"]:
        return f"There are no zombie processes on {found['host']}."
    rows = [f"    {p['pid']:>7}  {p['user']}  {p['name']}" for p in found["processes"]]
    return "\n".join([f"Zombie processes on {found['host']}: **{found['count']}**.", "", *rows])
