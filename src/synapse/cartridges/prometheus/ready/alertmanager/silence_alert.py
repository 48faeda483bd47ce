# example: silence HighLoad for 3 hours -> {"alert": "HighLoad", "hours": 3}
# example: silence HighLoad for 3h -> {"alert": "HighLoad", "hours": 3}
# example: silence the HighLoad alert for 3 hours -> {"alert": "HighLoad", "hours": 3}
# example: mute the HighLoad alert for 3 hours -> {"alert": "HighLoad", "hours": 3}
# example: silence the HighLoad alert -> {"alert": "HighLoad"}
# example: mute the HighLoad alert -> {"alert": "HighLoad"}
def silence_alert(alert: str, hours: float = 2) -> str:
    """Silences an alert, by its name, for some hours."""
    silence = alertmanager_silence(alert=alert, duration=f"{hours}h")
    return f"Silenced `{silence['matchers']}` until {silence['ends'][:16]} UTC. Its id is {silence['id']}."
