"""Log levels, and the names, letters and numbers that loggers write for them."""

NONE, DEBUG, INFO, NOTICE, WARNING, ERROR, CRITICAL = range(7)
NAMES = ("none", "debug", "info", "notice", "warning", "error", "critical")

_SPELLINGS = {
    DEBUG: "trace trce trc verbose vrb silly fine finer finest debug debu dbug dbg",
    INFO: "info information informational inf log note config system success default",
    NOTICE: "notice",
    WARNING: "warn warning wrn",
    ERROR: "error err erro eror severe fail",
    CRITICAL: "critical crit crt fatal fata ftl fault emerg emergency alert panic pani dpanic",
}
BY_NAME = {name: level for level, names in _SPELLINGS.items() for name in names.split()}
#: Names that also start ordinary messages. They count only where punctuation sets them apart as a field.
COMMON_WORDS = frozenset({"log", "note", "config", "system", "success", "default", "fail", "fault", "alert"})

BY_LETTER = {"V": DEBUG, "T": DEBUG, "D": DEBUG, "I": INFO, "N": NOTICE, "W": WARNING, "E": ERROR}
BY_LETTER |= {"C": CRITICAL, "F": CRITICAL, "A": CRITICAL}
BY_SYSLOG_SEVERITY = (CRITICAL, CRITICAL, CRITICAL, ERROR, WARNING, NOTICE, INFO, DEBUG)
BY_REDIS_MARK = {".": DEBUG, "-": DEBUG, "*": NOTICE, "#": WARNING}
#: By the first digit of an HTTP status.
BY_STATUS_CLASS = (INFO, INFO, INFO, INFO, WARNING, ERROR, INFO, INFO, INFO, INFO)

#: The least number of each level, for Monolog and then for pino and Bunyan.
_THRESHOLDS = (
    *((500, CRITICAL), (400, ERROR), (300, WARNING), (250, NOTICE), (200, INFO), (100, DEBUG)),
    *((60, CRITICAL), (50, ERROR), (40, WARNING), (30, INFO), (8, DEBUG)),
)


def level_of(value: str) -> int:
    """Return the level that the value of a JSON or logfmt level field stands for."""
    if value.isascii() and value.isdigit() and len(value) <= 3:
        number = int(value)
        if number < len(BY_SYSLOG_SEVERITY):
            return BY_SYSLOG_SEVERITY[number]
        return next(level for least, level in _THRESHOLDS if number >= least)
    name = value.strip().rstrip("0123456789+-")  # DEBUG2, and Go's ERROR+4.
    return BY_NAME.get(name.lower()) or BY_LETTER.get(name, NONE)
