# example: how full is redis
# example: how full is the sessions redis -> {"source": "sessions"}
# phrasing: is redis full
# phrasing: is redis out of memory
# phrasing: is redis at its memory limit
# phrasing: is redis evicting keys
# terms: redis
# terms: full, maxmemory, memory limit, out of memory, evicting
# harmless: how, key, near, close, hitting, running
# unlike: is the redis queue full
def redis_memory(source: str = "") -> str:
    """How much of its memory limit Redis uses, and whether it evicts keys."""
    found = redis_info(source=source)
    info = found["info"]
    used = f"Redis ({found['source']}) uses **{info['used_memory_human']}**"
    if not info.get("maxmemory"):
        return f"{used}, and has no limit."
    percent = 100 * info["used_memory"] / info["maxmemory"]
    return (
        f"{used} of {info['maxmemory_human']} ({percent:.0f}%). Its policy is {info['maxmemory_policy']}, "
        f"and it has evicted {info['evicted_keys']:,} keys."
    )
