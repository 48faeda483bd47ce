# example: search the manuals for disk pressure -> {"topic": "disk pressure"}
# example: search the runbooks for etcd leader changes -> {"topic": "etcd leader changes"}
# phrasing: search the docs for {topic}
def look_up_manuals(topic: str) -> str:
    """The passages of the ingested runbooks and docs that best match a topic, each with its citation."""
    passages = search_manuals(query=topic, limit=3)
    if not passages:
        return "The manuals have nothing on that. Try other words, or have an admin ingest more documents."
    parts = []
    for passage in passages:
        quoted = "\n".join(["> " + line for line in passage["text"].splitlines()])
        parts.append(f"`{passage['citation']}`\n\n{quoted}")
    return "\n\n".join(parts)
