# example: largest keys in redis
# example: largest keys in the sessions redis -> {"source": "sessions"}
# phrasing: biggest keys in redis
# phrasing: biggest redis keys
# phrasing: what is filling redis
# terms: redis
# terms: largest, large, heaviest
# terms: key
# harmless: top, memory
# unlike: delete the largest keys in redis
def redis_largest_keys(source: str = "") -> str:
    """The keys and key prefixes that take most memory in Redis."""
    found = redis_keys(source=source, limit=10)
    among = "all" if found["complete"] else "a sample of"
    lines = [f"The largest of {among} {found['total']:,} keys in Redis ({found['source']}):", ""]
    lines += [f"    {each['bytes']:>12,} B  {each['type']}  {each['key']}" for each in found["keys"]]
    lines += ["", "By prefix:", ""]
    lines += [
        f"    {each['bytes']:>12,} B  {each['keys']:,} keys  {each['prefix']}" for each in found["prefixes"]
    ]
    return "\n".join(lines)
