"""The default webhook that an admin has stored, and how the last message to each webhook went."""

import sqlalchemy as sa

from synapse.store.columns import SafeText, metadata

#: The `error` of the default webhook is under the empty `url`, because a setting may give its address.
webhooks = sa.Table(
    "webhooks",
    metadata,
    sa.Column("url", SafeText, primary_key=True),
    sa.Column("is_default", sa.Boolean, nullable=False),
    sa.Column("error", SafeText),
)
