"""Count the ordinary lines that masking changes, and time it against detect-secrets' own scan.

Every changed line is printed as it is masked, so that a reader can tell mistakes from made-up secrets.
"""

import subprocess
import sys
import time
from pathlib import Path

from synapse.policy.secrets import Secrets

ROOT = Path(__file__).parent.parent


def changed_lines(files):
    """Return the number of lines in the files, and each line that masking changes."""
    total, changed = 0, []
    for file in files:
        text = file.read_bytes().decode(errors="replace")
        if "\0" not in text:
            pairs = list(zip(text.split("\n"), Secrets().mask(text).split("\n"), strict=True))
            total += text.count("\n")
            changed += [
                f"{file.name}:{n}: {now.strip()}" for n, (was, now) in enumerate(pairs, 1) if was != now
            ]
    return total, changed


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def main(data):
    from detect_secrets.core.scan import scan_line
    from detect_secrets.settings import default_settings

    tracked = subprocess.run(["git", "ls-files"], cwd=ROOT, capture_output=True, text=True, check=True)
    names = tracked.stdout.splitlines()
    runbooks = sorted((data / "runbooks").rglob("*.md"))
    for title, files in {
        "runbooks": runbooks,
        "this repository, without tests": [ROOT / name for name in names if not name.startswith("tests/")],
        "its tests, which plant secrets": [ROOT / name for name in names if name.startswith("tests/")],
    }.items():
        total, changed = changed_lines(files)
        print(f"{title}: {len(changed)} of {total:,} lines masked")
        print("".join(f"    {line[:160]}\n" for line in changed), end="")

    text = "".join(file.read_text() for file in runbooks)
    ours = cpu_seconds(lambda: Secrets().mask(text * 20)) / 20
    with default_settings():
        peer = cpu_seconds(lambda: [list(scan_line(line)) for line in text.splitlines()])
    print(
        f"masking: {len(text) / ours / 1e6:.1f} MB a CPU second, {peer / ours:.0f} times detect-secrets' scan"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
