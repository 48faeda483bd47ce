# example: who is logged in
# phrasing: who is online
# phrasing: who's on this machine
# phrasing: is anyone logged in
# phrasing: logged in users
# harmless: else, anyone, users
def logged_in_users() -> str:
    """Who is logged in to this machine, and from where."""
    info = get_system_info()
    if not info["logins"]:
        return f"Nobody is logged in to {info['host']}."
    rows = [
        f"- **{u['user']}** on {u['terminal']} from {u['origin'] or 'this machine'}, since {u['since']}"
        for u in info["logins"]
    ]
    return "\n".join([f"Logged in to {info['host']}:", "", *rows])
