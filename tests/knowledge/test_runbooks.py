"""The default embedder and a real reranker, on public runbooks."""

import math

import pytest

from benchmarks.retrieval import MODES, questions, ranks, recall
from tests.knowledge.cross_encoder import convert
from tests.needs import need_data


async def test_symptoms_find_their_runbooks(reopen):
    assert not any(page.lower() in question.lower() for page, question in questions())
    base = await reopen(SYNAPSE_EMBEDDER="Xenova/all-MiniLM-L6-v2")
    report = await base.ingest(need_data("runbooks"))
    assert not report.failed and not report.notes
    keywords, vectors, hybrid = [await ranks(base, mode) for mode in MODES]
    assert recall(hybrid, 5) >= max(0.9, recall(keywords, 5), recall(vectors, 5))
    assert recall(hybrid, 1) >= max(recall(keywords, 1), recall(vectors, 1))


async def test_a_reranker_puts_the_answer_above_a_page_that_repeats_the_words(
    base, reopen, write, names, workspace
):
    answer = (
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers."
    )
    await base.ingest(
        write({"a.md": answer, "b.md": "Many people like live music. Berlin has some museums."})
    )
    query = "How many people live in Berlin?"
    assert await names(base, query) == ["b.md", "a.md"]
    reranking = await reopen(SYNAPSE_RERANKER=str(convert(workspace / "reranker")))
    assert await names(reranking, query) == ["a.md", "b.md"]
    # The model's card gives this pair a logit of 8.607.
    (score,) = reranking.reranker.get().scores(query, [answer])
    assert math.log(score / (1 - score)) == pytest.approx(8.607, abs=0.02)
