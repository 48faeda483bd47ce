"""The settings that name data sources."""

from synapse.core import Role
from synapse.settings import Section, setting

_MORE = "Add `_NAME` to the variable for each further one."


class DataSourceSettings(Section):
    """Data sources"""

    postgres: str | None = setting(
        "SYNAPSE_POSTGRES_URL",
        secret=True,
        doc=f"A database to read: `postgresql://user:password@host/db`. {_MORE}",
    )
    mysql: str | None = setting(
        "SYNAPSE_MYSQL_URL", secret=True, doc=f"MySQL or MariaDB: `mysql://user:password@host/db`. {_MORE}"
    )
    sqlite: str | None = setting("SYNAPSE_SQLITE_URL", doc=f"A file's path, or `sqlite:///path`. {_MORE}")
    redis: str | None = setting(
        "SYNAPSE_REDIS_URL",
        secret=True,
        doc=f"A Redis to inspect. `REDIS_URL` is Synapse's own cache. {_MORE}",
    )
    loki: str | None = setting(
        "SYNAPSE_LOKI_URL", "LOKI_URL", doc=f"Loki: `http://user:password@host:3100?tenant=ID`. {_MORE}"
    )
    role: Role = setting(
        "SYNAPSE_DATA_SOURCE_ROLE", default="admin", doc="The least role that may read them."
    )
    timeout: float = setting(
        "SYNAPSE_DATA_SOURCE_TIMEOUT",
        default=15,
        minimum=0.1,
        maximum=600,
        doc="Seconds that one query may take.",
    )
