# example: zombie processes
# example: any zombies
# example: any zombie processes
# example: are there any zombie processes
# example: are there zombie processes
# example: list zombie processes
# example: show zombie processes
# example: find zombie processes
# example: show defunct processes
# example: how many zombie processes are there
# example: how many zombie processes are running
def zombie_processes() -> str:
    """Zombie (defunct) processes, which have ended but have not been collected by their parent."""
    found = list_processes(status="zombie", limit=50)
    if not found["count"]:
        return f"There are no zombie processes on {found['host']}."
    rows = [f"    {p['pid']:>7}  {p['user']}  {p['name']}" for p in found["processes"]]
    return "\n".join([f"Zombie processes on {found['host']}: **{found['count']}**.", "", *rows])
