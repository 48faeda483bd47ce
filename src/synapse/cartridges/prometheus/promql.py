"""Format label and series names as PromQL writes them."""

import json
import re
from collections.abc import Mapping


def escaped(label: str) -> str:
    """Escape a label name for a URL. A name such as `service.name` takes its `U__` form."""
    if re.fullmatch(r"\w+", label, re.ASCII):
        return label
    return "U__" + re.sub(r"[^A-Za-z0-9:]", lambda c: "__" if c[0] == "_" else f"_{ord(c[0]):x}_", label)


def series_name(labels: Mapping[str, str]) -> str:
    """Format a series as `up{job="node"}`."""
    pairs = ",".join(f"{k}={json.dumps(v, ensure_ascii=False)}" for k, v in labels.items() if k != "__name__")
    name = labels.get("__name__", "")
    return f"{name}{{{pairs}}}" if pairs or not name else name
