from synapse.embeddings.bm25 import Bm25, words


def test_identifiers_plurals_and_other_scripts_become_terms():
    assert words("check_disk_space SEOTool listeningPorts") == [
        *("check", "disk", "space", "seo", "tool", "listening", "port")
    ]
    assert words("Processes, QUERIES and status") == ["process", "query", "and", "status"]
    assert words("Größe 磁盘 डिस्क") == ["grösse", "磁", "盘", "डिस्क"]


def test_a_rare_term_outweighs_a_common_one():
    index = Bm25({"disk": "show the disk", "cpu": "show the cpu", "load": "show show load", "x": "other"})
    scores = index.scores("show disks")
    assert max(scores, key=scores.get) == "disk"
    assert "x" not in scores


def test_updates_give_the_same_scores_as_a_fresh_index():
    index = Bm25({1: "red apple", 2: "green apple pie", 3: "plum"})
    index.add(2, "green pear")
    index.remove(3)
    assert index.scores("green apple plum") == Bm25({1: "red apple", 2: "green pear"}).scores("green apple")


def test_nothing_to_search_finds_nothing():
    assert Bm25().scores("disk") == {}
    assert Bm25({1: ""}).scores("") == {}
