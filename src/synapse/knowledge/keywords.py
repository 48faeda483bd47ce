"""BM25 over the stored chunks: FTS5's own on SQLite, and the same formula in SQL on Postgres."""

from __future__ import annotations

import math
from itertools import accumulate, combinations

import sqlalchemy as sa

from synapse.knowledge.documents import Selection
from synapse.knowledge.terms import query_terms

#: About how many chunks Postgres is asked to score: those that have the query's rarest words.
CANDIDATES = 2000

# The plus keeps a filter on ids away from FTS5, which would run the whole match again for each id.
_SQLITE_BM25 = "SELECT +rowid AS id, -bm25(knowledge_fts) AS score FROM knowledge_fts(:terms)"

# Postgres's ts_rank ignores how rare a word is. Counting a common word's chunks means reading them,
# so those counts come from the planner's statistics.
_POSTGRES_COUNTS = """
WITH total AS (SELECT coalesce(sum(chunks), 0)::float AS chunks FROM knowledge_documents),
common AS MATERIALIZED (
    SELECT lexeme, share
    FROM pg_stats, unnest(most_common_elems::text::text[], most_common_elem_freqs) AS each (lexeme, share)
    WHERE schemaname = current_schema() AND tablename = 'knowledge_chunks' AND attname = 'lexemes'
)
SELECT lexeme, chunks AS total, CASE WHEN share * chunks > :exact THEN share * chunks ELSE
    (SELECT count(*) FROM knowledge_chunks WHERE lexemes @@ quote_literal(lexeme)::tsquery) END AS chunks
FROM total, unnest(to_tsvector('knowledge', :terms)) LEFT JOIN common USING (lexeme)
"""
# Marking the query's lexemes with a weight and filtering on it avoids unnesting every word of every chunk.
_POSTGRES_BM25 = """
SELECT id, (
    SELECT sum((CAST(:rarities AS float[]))[array_position(CAST(:lexemes AS text[]), lexeme)] * 2.2
        / (1 + (0.3 + 0.9 * length / usual) / cardinality(positions)))
    FROM unnest(ts_filter(setweight(lexemes, 'A', CAST(:lexemes AS text[])), '{a}'))
) AS score
FROM knowledge_chunks,
    (SELECT greatest(avg(length), 1)::float AS usual FROM (SELECT length FROM knowledge_chunks LIMIT 1000) s) u
WHERE lexemes @@ CAST(:candidates AS tsquery)
"""


def keyword_scores(
    connection: sa.Connection, query: str, selection: Selection, limit: int
) -> dict[int, float]:
    """Return the positive BM25 scores of the best chunks, by id."""
    if not (wanted := query_terms(query)):
        return {}
    if connection.dialect.name == "postgresql":
        return _postgres_scores(connection, wanted, selection, limit)
    text = sa.text(_SQLITE_BM25).bindparams(terms=" OR ".join(f'"{term}"' for term in wanted))
    return _best(connection, text, selection, limit)


def _best(
    connection: sa.Connection, text: sa.TextClause, selection: Selection, limit: int
) -> dict[int, float]:
    scored = text.columns(sa.column("id"), sa.column("score")).subquery()
    best = sa.select(scored).where(selection.admits(scored.c.id)).order_by(scored.c.score.desc()).limit(limit)
    return {row.id: float(row.score) for row in connection.execute(best)}


def _postgres_scores(
    connection: sa.Connection, wanted: list[str], selection: Selection, limit: int
) -> dict[int, float]:
    """Compute BM25 on Postgres. Chunks with only the commonest query words are scored last, if at all."""
    # Compiling these plans, or reusing one made for other words, costs more than running them.
    connection.exec_driver_sql("SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan")
    counted = connection.execute(
        sa.text(_POSTGRES_COUNTS), {"terms": " ".join(wanted), "exact": CANDIDATES // 4}
    )
    words = sorted((row for row in counted if row.chunks), key=lambda row: row.chunks)
    if not words:
        return {}
    lexemes = [word.lexeme for word in words]
    rarities = [math.log(1 + (max(w.total - w.chunks, 0) + 0.5) / (w.chunks + 0.5)) for w in words]

    def scores(candidates: str) -> dict[int, float]:
        text = sa.text(_POSTGRES_BM25).bindparams(lexemes=lexemes, rarities=rarities, candidates=candidates)
        return _best(connection, text, selection, limit)

    rare = sum(count <= CANDIDATES for count in accumulate(word.chunks for word in words))
    if rare < len(words):
        # Among the commoner words, chunks that have two of the rarest few are the likeliest.
        pairs = combinations(lexemes[rare : rare + 4], 2)
        likely = [*map(_quoted, lexemes[:rare]), *(f"({_quoted(a)} & {_quoted(b)})" for a, b in pairs)]
        if likely and len(found := scores(" | ".join(likely))) == limit:
            return found
    return scores(" | ".join(map(_quoted, lexemes)))


def _quoted(lexeme: str) -> str:
    return "'" + lexeme.replace("\\", "\\\\").replace("'", "''") + "'"
