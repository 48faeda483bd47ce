# example: how many 404s in access.log -> {"status": "404s", "path": "access.log"}
# example: how many 5xx in access.log -> {"status": "5xx", "path": "access.log"}
# example: how many 5xx in access.log in the last 2 hours -> {"status": "5xx", "path": "access.log", "since": "2h"}
# phrasing: how many {status} are in {path}
# phrasing: how many {status} responses in {path}
# phrasing: how many {status} errors in {path}
# phrasing: how many {status} errors in {path} in the last {since}
# phrasing: how many requests in {path} got status {status}
# phrasing: count the {status} in {path}
# phrasing: number of {status} in {path}
# unlike: how many warnings in access.log
# unlike: top 404 paths in access.log
# values: status is [1-5][0-9][0-9], [1-5][0-9][0-9]s, [1-5]xx, [1-5]xxs
# values: path is *[._-]log, *[._-]log[.-]*, *.out, */log, log/*, logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
import re


def log_status_count(status: str, path: str, since: str = "") -> str:
    """How many requests in an access log got one HTTP status, or one class such as 5xx."""
    wanted = status.lower().rstrip("s")
    if not re.fullmatch(r"[1-5](\d\d|xx)", wanted):
        raise NotSure(f"{status} is not an HTTP status")
    try:
        found = summarize_log(path=path, group_by="status", since=since, limit=1000)
    except ValueError as error:
        raise NotSure(str(error)) from None
    groups = [group for group in found["groups"] if re.fullmatch(r"\d{3}", group["value"])]
    if found["count"] and not groups:
        raise NotSure(f"{path} has no HTTP statuses")
    count = sum([group["count"] for group in groups if group["value"].startswith(wanted.rstrip("x"))])
    place = f"`{found['path']}` on {found['host']}" + (f" in the last {since}" if since else "")
    least = "" if found["complete"] else "At least "
    title = f"{least}**{count:,}** request{'' if count == 1 else 's'} with status {wanted} in {place}."
    return "\n\n".join([title, *found["notes"][:5]])
