# example: silence HighLoad for 3 hours -> {"alert": "HighLoad", "duration": "3h"}
# example: mute HighLoad for 3 hours -> {"alert": "HighLoad", "duration": "3h"}
# example: silence the HighLoad alert for 3 hours -> {"alert": "HighLoad", "duration": "3h"}
# example: mute the HighLoad alert for 3 hours -> {"alert": "HighLoad", "duration": "3h"}
# example: silence the HighLoad alert -> {"alert": "HighLoad"}
# example: mute the HighLoad alert -> {"alert": "HighLoad"}
# values: alert is not alerts, alarms, notifications, pages, pager, alertmanager, prometheus, critical,
#   warning, firing
def silence_alert(alert: str, duration: str = "2h") -> str:
    """Silences an alert, by its name, for a while."""
    muted = alertmanager_alerts(name=alert)["total"]
    silence = alertmanager_silence(alert=alert, duration=duration)
    effect = f"Alerts that it mutes now: {muted}." if muted else "**No alert of that name is firing now.**"
    return f"Silenced `{silence['matchers']}` until {silence['ends'][:16]} UTC, as {silence['id']}. {effect}"
