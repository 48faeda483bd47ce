"""Every error that Synapse raises on purpose. Each message says what failed and what to do."""

from __future__ import annotations


class SynapseError(Exception):
    """The base class of Synapse's errors."""


class ConfigError(SynapseError):
    """A setting, config file or cartridge is wrong."""


class MissingExtra(ConfigError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. In Synapse's checkout run `pip install \".[{extra}]\"`, "
            f'or `pip install "synapse-agent[{extra}] @ git+URL"` with the URL you installed from.'
        )


class RequestError(SynapseError):
    """What was asked is empty, too large or malformed."""


class NotFound(RequestError):
    """No such session, run, function or other stored thing, or none that this caller may see."""


class StoreError(SynapseError):
    """The database cannot be read or written."""


class ModelError(SynapseError):
    """The model's server refused, or could not be reached."""


class NoModel(ModelError):
    """No provider is configured and no local model is ready."""


class FunctionError(SynapseError):
    """A function's code was refused, or failed in the sandbox."""


class NotSure(FunctionError):
    """A function declined the request, which goes to the model. This is no failure of the function."""


class ToolError(SynapseError):
    """A tool could not do what it was asked. The model reads the message."""


class BadArguments(ToolError):
    """The arguments name nothing real, or have the wrong form. No fault of a function that passed them on."""


class Unavailable(ToolError):
    """A service is down or refuses its key. No fault of a function that called it."""


class Denied(ToolError):
    """The gate refused a call."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"SCOPE_DENIED: {reason}")
        self.reason = reason


class RunStopped(SynapseError):
    """Ends a run as `incomplete`. It passes through tools and functions, which cannot catch it."""

    def __init__(self, reason: str, partial: str = "") -> None:
        super().__init__(reason)
        #: As much of an answer as there was.
        self.partial = partial


class LimitReached(RunStopped):
    """The run has used its steps or its money."""


class ApprovalNeeded(RunStopped):
    """A call needs approval and nobody can give it."""

    def __init__(self, reason: str, partial: str = "", *, why: str = "") -> None:
        super().__init__(reason, partial)
        #: Why the call asks, where its tool says.
        self.why = why


class ApprovalPending(RunStopped):
    """An approval was stored; the run ends as `waiting` and is resumed on the decision."""


class NeedsWorker(RunStopped):
    """A tentative run needs more than a read-only function, so the server queues it for a worker."""

    def __init__(self) -> None:
        super().__init__("The run needs a worker.")
