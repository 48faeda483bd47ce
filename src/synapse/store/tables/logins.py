"""The web page's logins."""

import sqlalchemy as sa

from synapse.store.columns import metadata

#: `digest` is the hash of the cookie. `token` is the hash of the token that logged in, so revoking that ends it.
logins = sa.Table(
    "logins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("token", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)
