"""The knowledge base: ingesting, indexing and searching documents."""
