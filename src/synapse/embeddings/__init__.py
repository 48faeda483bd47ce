"""Local and hosted embedders, the reranker and BM25. `encoder` and `reranker` import NumPy."""
