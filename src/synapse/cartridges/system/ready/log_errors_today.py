# example: how many errors are in app.log today -> {"path": "app.log"}
# example: how many errors are in /var/log/app.log today -> {"path": "/var/log/app.log"}
# example: how many errors are in syslog today -> {"path": "syslog"}
# phrasing: how many errors in {path} today
# phrasing: how many errors today in {path}
# phrasing: how many errors were logged in {path} today
# phrasing: count the errors in {path} today
# unlike: how many errors are in app.log
# unlike: how many errors are in app.log yesterday
# unlike: how many warnings are in app.log today
# values: path is syslog*, messages*, dmesg, maillog*, *[._-]log, *[._-]log[.-]*, *.out, *.err, */log, log/*,
#   logs/*, */log/*, */logs/*, *.jsonl, *.ndjson
def log_errors_today(path: str) -> str:
    """How many entries of a log since local midnight are at error level or worse."""
    return log_error_count(path=path, since="today")
