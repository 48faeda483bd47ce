# example: who is logged in
# example: who is logged on
# example: who's on this machine
# example: who is logged in right now
# example: who is logged in to the server
# example: is anyone logged in
# example: logged in users
# example: show logged in users
# example: list logged in users
# example: which users are logged in
# example: who else is logged in
# example: is anyone else logged in
# example: who is logged into this machine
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
