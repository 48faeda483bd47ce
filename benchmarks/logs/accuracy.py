"""Compare times, levels and templates with the labels of Loghub's 2,000-line samples.

Loghub (Zhu et al., ISSRE 2023) is at https://github.com/logpai/loghub. Give the folder of a checkout.
Grouping accuracy is the share of lines whose template holds exactly the lines that their labelled template holds.
"""

import csv
import re
import sys
import time
from collections import defaultdict
from pathlib import Path

from synapse.cartridges.system.logs import levels
from synapse.cartridges.system.logs.entries import ParsedLog
from synapse.cartridges.system.logs.reader import LogFile
from synapse.cartridges.system.logs.templates import TemplateMiner

#: The labels' own spellings. Linux's "Level" column holds the host's name, and its lines have no level.
LEVELS = {
    **dict.fromkeys(("v", "d", "debug"), "debug"),
    **dict.fromkeys(("i", "info"), "info"),
    **dict.fromkeys(("w", "warn", "warning"), "warning"),
    **dict.fromkeys(("e", "error", "severe"), "error"),
    "fatal": "critical",
    "notice": "notice",
    "combo": "none",
    "": "none",
}


def has_time(entry, row):
    """Return whether an entry's time is the labelled one: its time of day, and its day where that is labelled."""
    if entry.time is None:
        return False
    if row["Time"].isdigit() and len(row["Time"]) > 6:
        return int(entry.time) == int(row["Time"])
    clock = re.search(r"(\d\d?):(\d\d?):(\d\d?)|(\d\d)\.(\d\d)\.(\d\d)\.|^(\d\d)(\d\d)(\d\d)$", row["Time"])
    local = time.localtime(entry.time)
    date = " ".join(row.get(key, "") for key in ("Date", "Day")) + row["Time"][: clock.start()]
    on_day = re.search(rf"(?<!\d)0?{local.tm_mday}(?!\d)|{local.tm_mon:02}{local.tm_mday:02}\b", date)
    return bool(on_day) and [int(part) for part in clock.groups() if part] == list(local[3:6])


def grouping_accuracy(found, labelled):
    ours, theirs = defaultdict(set), defaultdict(set)
    for line, (a, b) in enumerate(zip(found, labelled, strict=True)):
        ours[a].add(line)
        theirs[b].add(line)
    return sum(ours[a] == theirs[b] for a, b in zip(found, labelled, strict=True)) / len(found)


def score(log):
    with open(f"{log}_structured.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    miner, found = TemplateMiner(), {}
    for block in ParsedLog(LogFile(log)).blocks():
        found |= {entry.row: entry for entry in block.entries(range(len(levels.NAMES)))}
    entries = [found.get(line) for line in range(len(rows))]
    pairs = [(entry, row) for entry, row in zip(entries, rows, strict=True) if entry]
    times = sum(has_time(entry, row) for entry, row in pairs)
    right = sum(levels.NAMES[entry.level] == LEVELS[row.get("Level", "").lower()] for entry, row in pairs)
    templates = [entry and miner.add(entry.message, entry.level) for entry in entries]
    return (
        times / len(rows),
        right / len(rows),
        grouping_accuracy(templates, [row["EventId"] for row in rows]),
    )


def main(folder):
    logs = sorted(folder.glob("*/*_2k.log"))
    if not logs:
        return f"{folder} holds no Loghub samples. See docs/figures.md."
    scores = {log.parent.name: score(log) for log in logs}
    scores["mean"] = [sum(column) / len(logs) for column in zip(*scores.values(), strict=True)]
    print(f"{'':12} {'times':>7} {'levels':>7} {'groups':>7}")
    for name, figures in scores.items():
        print(f"{name:12}", *(f"{figure:7.1%}" for figure in figures))
    return None


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
