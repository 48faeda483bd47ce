"""Embeddings, BM25 and vectors. Import from the modules: only `bm25` is free of NumPy."""
