"""BM25 over the stored chunks: FTS5's own on SQLite, and the same formula in SQL on Postgres."""

from __future__ import annotations

import sqlalchemy as sa

from synapse.search.documents import Selection
from synapse.search.terms import query_terms

# Postgres's ts_rank knows nothing of how rare a word is. Marking the query's lexemes with a weight and
# filtering on it avoids unnesting every word of every chunk.
_POSTGRES_BM25 = """
WITH asked AS (
    SELECT array_agg(lexeme) AS lexemes, string_agg(quote_literal(lexeme), ' | ')::tsquery AS query
    FROM unnest(to_tsvector('knowledge', :terms))
), totals AS MATERIALIZED (
    SELECT count(*)::float AS chunks, greatest(avg(length), 1)::float AS length FROM knowledge_chunks
), matches AS MATERIALIZED (
    SELECT c.id, c.length, found.lexeme, cardinality(found.positions) AS times
    FROM knowledge_chunks c,
        unnest(ts_filter(setweight(c.lexemes, 'A', (SELECT lexemes FROM asked)), '{a}')) found
    WHERE c.lexemes @@ (SELECT query FROM asked)
), rarity AS MATERIALIZED (
    SELECT lexeme, ln(1 + ((SELECT chunks FROM totals) - count(*) + 0.5) / (count(*) + 0.5)) AS weight
    FROM matches GROUP BY lexeme
)
SELECT id, sum(weight * times * 2.2 / (times + 0.3 + 0.9 * length / (SELECT length FROM totals))) AS score
FROM matches JOIN rarity USING (lexeme) GROUP BY id
"""
# The plus keeps a filter on ids away from FTS5, which would run the whole match again for each id.
_SQLITE_BM25 = "SELECT +rowid AS id, -bm25(knowledge_fts) AS score FROM knowledge_fts(:terms)"


def keyword_scores(
    connection: sa.Connection, query: str, selection: Selection, limit: int
) -> dict[int, float]:
    """The best chunks' scores, which are above zero, by id."""
    if not (wanted := query_terms(query)):
        return {}
    if connection.dialect.name == "postgresql":
        text = sa.text(_POSTGRES_BM25).bindparams(terms=" ".join(wanted))
    else:
        text = sa.text(_SQLITE_BM25).bindparams(terms=" OR ".join(f'"{term}"' for term in wanted))
    scored = text.columns(sa.column("id"), sa.column("score")).subquery()
    best = sa.select(scored).where(selection.admits(scored.c.id)).order_by(scored.c.score.desc()).limit(limit)
    return {row.id: float(row.score) for row in connection.execute(best)}
