"""The named instances of one kind of data source."""

import re
from dataclasses import dataclass, field

from synapse.errors import BadArguments, Unavailable
from synapse.settings import Settings

DEFAULT = "default"


@dataclass(frozen=True)
class DataSource:
    """One server or file. `variable` is the setting that holds its URL."""

    name: str
    variable: str
    url: str = field(repr=False)
    timeout: float

    def unreachable(self, cause: object) -> Unavailable:
        return Unavailable(
            f"Cannot reach {self.name}: {' '.join(str(cause).split())[:500]}. Check {self.variable}."
        )

    def malformed(self, example: str) -> Unavailable:
        """Return the error for a URL that does not parse, which must not quote it."""
        return Unavailable(
            f"{self.variable} must look like {example}, with any @, / or # in the password %-encoded."
        )

    def timed_out(self) -> BadArguments:
        return BadArguments(f"The query was stopped at the limit of {self.timeout:g} s. Narrow it.")


class DataSources:
    """`SYNAPSE_KIND_URL` is the source named "default", and `SYNAPSE_KIND_URL_ORDERS` the one named "orders"."""

    def __init__(self, settings: Settings, kind: str, default_url: str | None, timeout: float) -> None:
        self.kind = kind
        prefix = f"SYNAPSE_{kind.upper()}_URL"
        self.all = {DEFAULT: DataSource(DEFAULT, prefix, default_url, timeout)} if default_url else {}
        for variable in sorted({name for name, _ in settings.variables() if name.startswith(f"{prefix}_")}):
            name = _normalised(variable.removeprefix(f"{prefix}_"))
            self.all[name] = DataSource(name, variable, settings.get(variable) or "", timeout)

    def get(self, name: str) -> DataSource:
        """Return the source with this name. No name means the default one, or the only one."""
        if not name and len(self.all) == 1:
            return next(iter(self.all.values()))
        if found := self.all.get(_normalised(name) or DEFAULT):
            return found
        problem = f"There is no {self.kind} source named {name!r}" if name else "Say which `source` to read"
        raise BadArguments(f"{problem}. These are set up: {', '.join(self.all)}.")

    @property
    def instructions(self) -> str:
        """Tell a model the names, where it has to choose one."""
        names = ", ".join(self.all)
        return "" if names == DEFAULT else f"The {self.kind} tools take a `source`, one of: {names}."


def _normalised(name: str) -> str:
    return re.sub(r"[-. ]", "_", name.strip().lower())
