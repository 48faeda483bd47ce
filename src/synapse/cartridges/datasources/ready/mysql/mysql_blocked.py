# example: any blocked queries in mysql
# example: any blocked queries in the orders mysql -> {"source": "orders"}
# phrasing: what is blocking mysql
# phrasing: is anything blocked in mysql
# phrasing: show mysql locks
# phrasing: who holds the lock in mysql
# phrasing: what is blocking the {source} mysql
# terms: mysql, mariadb
# terms: blocked, blocking, lock, locked, blocker
# harmless: query, session, transaction, waiting, hold, who, database
# unlike: kill the blocked queries in mysql
# unlike: deadlocks in mysql
def mysql_blocked(source: str = "") -> str:
    """Which queries in MySQL are waiting for a lock, and which sessions hold it."""
    found = mysql_activity(source=source)
    if not found["blocked"] and found["notes"]:
        raise NotSure(" ".join(found["notes"]))
    lines = [f"Sessions waiting for a lock in MySQL ({found['source']}): **{found['blocked']}**.", ""]
    for each in found["blockers"]:
        who = " as ".join([name for name in (each["application"], each["user"]) if name])
        lines += [f"Session {each['id']} ({who}) holds it, {each['state']} for {each['seconds']} s.", ""]
        lines += ["    " + " ".join(each["query"].split()), ""] if each["query"] else []
    return "\n".join(lines + found["notes"]).strip()
