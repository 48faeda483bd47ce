# example: any blocked queries in postgres
# example: any blocked queries in the orders postgres -> {"source": "orders"}
# phrasing: what is blocking postgres
# phrasing: is anything blocked in postgres
# phrasing: show postgres locks
# phrasing: who holds the lock in postgres
# phrasing: what is blocking the {source} postgres
# terms: postgres, postgresql, pg
# terms: blocked, blocking, lock, locked, blocker
# harmless: query, session, transaction, waiting, hold, who, database
# unlike: kill the blocked queries in postgres
# unlike: deadlocks in postgres
def postgres_blocked(source: str = "") -> str:
    """Which queries in Postgres are waiting for a lock, and which sessions hold it."""
    found = postgres_activity(source=source)
    if not found["blocked"] and found["notes"]:
        raise NotSure(" ".join(found["notes"]))
    lines = [f"Sessions waiting for a lock in Postgres ({found['source']}): **{found['blocked']}**.", ""]
    for each in found["blockers"]:
        who = " as ".join([name for name in (each["application"], each["user"]) if name])
        lines += [f"Session {each['id']} ({who}) holds it, {each['state']} for {each['seconds']} s.", ""]
        lines += ["    " + " ".join(each["query"].split()), ""] if each["query"] else []
    return "\n".join(lines + found["notes"]).strip()
