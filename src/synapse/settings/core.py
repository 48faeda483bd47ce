"""The settings that the kernel, the loop and the store read."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from synapse.settings.sections import Section, setting


class AgentSettings(Section):
    """Agent"""

    max_iterations: int = setting(
        "SYNAPSE_MAX_ITERATIONS", "MAX_ITERATIONS", default=100, minimum=1, doc="Model turns in one run."
    )
    max_cost_usd: float | None = setting(
        "SYNAPSE_MAX_COST_USD", minimum=0, doc="A run stops once it has cost this much."
    )
    tool_timeout: float = setting(
        "SYNAPSE_TOOL_TIMEOUT", default=60, minimum=0.001, doc="Seconds that one tool call may take."
    )
    history_limit: int | None = setting(
        "SYNAPSE_HISTORY_LIMIT",
        minimum=0,
        doc="Earlier requests and answers that a model sees. Unset: 20 in a Discord channel, else all that fit.",
    )
    max_tools: int = setting(
        "SYNAPSE_MAX_TOOLS",
        default=64,
        minimum=1,
        doc="The most tools that a model is shown in full. It gets the names of the rest.",
    )
    verbose: bool = setting(
        "SYNAPSE_VERBOSE", "VERBOSE", default=False, doc="Show tool output and tracebacks."
    )


class ScopeSettings(Section):
    """Scope"""

    paths: tuple[str, ...] = setting(
        "SYNAPSE_SCOPE_PATHS", default=(), doc="Folders that tools may touch. Unset: the workspace."
    )
    deny_paths: tuple[str, ...] = setting(
        "SYNAPSE_DENY_PATHS",
        default=(),
        doc="Gitignore-style patterns to refuse. Every source adds to these.",
    )
    allow_paths: tuple[str, ...] = setting(
        "SYNAPSE_ALLOW_PATHS",
        default=(),
        doc="Secret files that tools and commands may use all the same, each by its path.",
    )
    allow_commands: tuple[str, ...] = setting(
        "SYNAPSE_ALLOW_COMMANDS",
        default=(),
        doc="Command patterns to allow, beside the built-in list. Every trusted source adds to these.",
    )
    deny_commands: tuple[str, ...] = setting(
        "SYNAPSE_DENY_COMMANDS", default=(), doc="Command patterns to refuse. Every source adds to these."
    )
    allow_network: bool = setting(
        "SYNAPSE_ALLOW_NETWORK", default=False, doc="Let shell commands use the network."
    )


class ReuseSettings(Section):
    """Reuse"""

    error_budget: float = setting(
        "SYNAPSE_ERROR_BUDGET",
        default=0.01,
        minimum=0,
        maximum=1,
        doc="The share of reused answers that may be wrong. 0 reuses exact and template matches only.",
    )
    embedder: str | None = setting(
        "SYNAPSE_EMBEDDER",
        doc="A hub name or folder of an ONNX model; `openai`, `gemini` or `ollama`, each with an optional "
        "`:model`; or `none`. Unset: Xenova/all-MiniLM-L6-v2.",
    )
    ranker: Literal["auto", "hybrid", "linear", "lambdamart"] = setting(
        "SYNAPSE_RANKER", default="auto", doc="How functions are ranked."
    )


class DataSettings(Section):
    """Data"""

    home: Path | None = setting(
        "SYNAPSE_HOME", doc="All state and your own config. Unset: the platform's data folder."
    )
    db_path: Path | None = setting(
        "SYNAPSE_DB_PATH", "DB_PATH", doc="The SQLite file. Unset: synapse.db in SYNAPSE_HOME."
    )
    database_url: str | None = setting(
        "SYNAPSE_DATABASE_URL", secret=True, doc="A postgresql:// URL, to share one store among machines."
    )
    host_name: str | None = setting(
        "SYNAPSE_HOST_NAME", doc="This machine's name in answers and approvals. Unset: its hostname."
    )
    trust: bool = setting(
        "SYNAPSE_TRUST", default=False, doc="Trust the working directory's files. Not read from those files."
    )
