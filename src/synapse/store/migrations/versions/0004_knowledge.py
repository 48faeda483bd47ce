"""Ingested documents, their chunks and the chunks' vectors."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "knowledge_documents",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("collection", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("staged", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("chunks", sa.Integer(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.Column("updated_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_knowledge_documents")),
        sa.UniqueConstraint(
            "collection", "source", "staged", name=op.f("uq_knowledge_documents_collection_source_staged")
        ),
    )
    op.create_index(op.f("ix_knowledge_documents_origin"), "knowledge_documents", ["origin"], unique=False)
    op.create_index(op.f("ix_knowledge_documents_staged"), "knowledge_documents", ["staged"], unique=False)
    op.create_table(
        "knowledge_chunks",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("document_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("first_line", sa.Integer(), nullable=False),
        sa.Column("last_line", sa.Integer(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("heading", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["document_id"],
            ["knowledge_documents.id"],
            name=op.f("fk_knowledge_chunks_document_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_knowledge_chunks")),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_knowledge_chunks_digest"), "knowledge_chunks", ["digest"], unique=False)
    op.create_index(
        op.f("ix_knowledge_chunks_document_id"), "knowledge_chunks", ["document_id"], unique=False
    )
    op.create_table(
        "knowledge_labels",
        sa.Column("document_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["document_id"],
            ["knowledge_documents.id"],
            name=op.f("fk_knowledge_labels_document_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("document_id", "label", name=op.f("pk_knowledge_labels")),
    )
    op.create_index(op.f("ix_knowledge_labels_label"), "knowledge_labels", ["label"], unique=False)
    op.create_table(
        "knowledge_vectors",
        sa.Column("chunk_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("embedder", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["chunk_id"],
            ["knowledge_chunks.id"],
            name=op.f("fk_knowledge_vectors_chunk_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("chunk_id", "embedder", name=op.f("pk_knowledge_vectors")),
    )
    for statement in _POSTGRES if op.get_bind().dialect.name == "postgresql" else _SQLITE:
        op.execute(statement)


_SQLITE = (
    """CREATE VIRTUAL TABLE knowledge_fts USING fts5(
        terms, content='knowledge_chunks', content_rowid='id', tokenize='porter unicode61')""",
    """CREATE TRIGGER knowledge_fts_insert AFTER INSERT ON knowledge_chunks BEGIN
        INSERT INTO knowledge_fts (rowid, terms) VALUES (new.id, new.terms); END""",
    """CREATE TRIGGER knowledge_fts_delete AFTER DELETE ON knowledge_chunks BEGIN
        INSERT INTO knowledge_fts (knowledge_fts, rowid, terms) VALUES ('delete', old.id, old.terms); END""",
)

# The stock English configuration drops "not", "no" and "down", which matter in a runbook.
_POSTGRES = (
    "CREATE TEXT SEARCH DICTIONARY knowledge_stems (TEMPLATE = snowball, LANGUAGE = english)",
    "CREATE TEXT SEARCH CONFIGURATION knowledge (COPY = simple)",
    "ALTER TEXT SEARCH CONFIGURATION knowledge ALTER MAPPING FOR asciiword WITH knowledge_stems",
    """ALTER TABLE knowledge_chunks
        ADD COLUMN lexemes tsvector GENERATED ALWAYS AS (to_tsvector('knowledge', terms)) STORED""",
    "CREATE INDEX knowledge_fts ON knowledge_chunks USING gin (lexemes)",
)
