# example: kill 4242 -> {"pid": 4242}
# example: kill process 4242 -> {"pid": 4242}
# example: kill pid 4242 -> {"pid": 4242}
# example: stop process 4242 -> {"pid": 4242}
# example: stop pid 4242 -> {"pid": 4242}
# example: terminate process 4242 -> {"pid": 4242}
# example: end process 4242 -> {"pid": 4242}
def process_stop(pid: int) -> str:
    """Asks the process with an id to end."""
    process = stop_process(pid=pid)
    if process["stopped"]:
        return f"Stopped {process['name']} ({pid}) on {process['host']}."
    return f"{process['name']} ({pid}) on {process['host']} was asked to end, and is still running."
