"""Ingested documents, their chunks and the chunks' vectors.

The keyword index (FTS5, or a tsvector column) and the pgvector index are derived from these tables.
"""

import sqlalchemy as sa

from synapse.store.columns import SafeText, Serial, metadata

#: `origin` is what was ingested, such as a folder, and `source` is one file of it. A `staged` row belongs to
#: an ingest that has not finished, and no search sees it.
documents = sa.Table(
    "knowledge_documents",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("collection", SafeText, nullable=False),
    sa.Column("origin", SafeText, nullable=False, index=True),
    sa.Column("source", SafeText, nullable=False),
    sa.Column("staged", sa.Boolean, nullable=False, index=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("chunks", sa.Integer, nullable=False),
    sa.Column("metadata", sa.JSON, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.UniqueConstraint("collection", "source", "staged"),
)

#: A digest of each key and value in a document's metadata, which filters look up.
labels = sa.Table(
    "knowledge_labels",
    metadata,
    sa.Column("document_id", Serial, sa.ForeignKey(documents.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("label", sa.Text, primary_key=True, index=True),
)

#: `context` goes before `text` for the embedder, and `digest` is of both. `length` counts the `terms`.
chunks = sa.Table(
    "knowledge_chunks",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column(
        "document_id", Serial, sa.ForeignKey(documents.c.id, ondelete="CASCADE"), nullable=False, index=True
    ),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("first_line", sa.Integer, nullable=False),
    sa.Column("last_line", sa.Integer, nullable=False),
    sa.Column("length", sa.Integer, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, index=True),
    sa.Column("heading", SafeText, nullable=False),
    sa.Column("context", SafeText, nullable=False),
    sa.Column("text", SafeText, nullable=False),
    sa.Column("terms", SafeText, nullable=False),
    sqlite_autoincrement=True,
)

#: Unit vectors as little-endian float16.
vectors = sa.Table(
    "knowledge_vectors",
    metadata,
    sa.Column("chunk_id", Serial, sa.ForeignKey(chunks.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("embedder", SafeText, primary_key=True),
    sa.Column("vector", sa.LargeBinary, nullable=False),
)
