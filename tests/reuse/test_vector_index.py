"""The order in which functions are found by meaning."""

import numpy as np

from synapse.reuse.vector_index import SHORTLIST, VectorIndex


def unit_vectors(count, size=384):
    vectors = np.random.default_rng(0).normal(size=(count, size)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def index_of(vectors):
    index = VectorIndex()
    for key, vector in enumerate(vectors):
        index.put(key, vector)
    return index


def test_a_few_vectors_are_in_exact_order():
    query, *vectors = unit_vectors(100, size=70)
    assert list(index_of(vectors).nearest(query)) == np.argsort(-(np.array(vectors) @ query)).tolist()


def test_among_many_the_near_ones_come_first_and_none_is_lost():
    vectors = unit_vectors(10 * SHORTLIST)
    found = list(index_of(vectors).nearest(3 * vectors[7] + 2 * vectors[4000] + 1.5 * vectors[1500]))
    assert found[:3] == [7, 4000, 1500]
    assert sorted(found) == list(range(len(vectors)))


def test_removing_a_vector_leaves_the_others_to_be_found():
    vectors = unit_vectors(4 * SHORTLIST)
    index, last = index_of(vectors), len(vectors) - 1
    index.remove(3)
    assert 3 not in index.nearest(vectors[3])
    assert next(index.nearest(vectors[last])) == last
