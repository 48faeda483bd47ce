# example: how much memory is free
# phrasing: memory
# phrasing: are we swapping
# phrasing: free memory
# phrasing: free -h
# phrasing: free -m
# phrasing: is the machine swapping
# phrasing: how is memory
# terms: memory, swap
# terms: much, usage, use, free, left, available, total, low, enough, running out, full, high, status
# harmless: how, out, gigs, getting
# unlike: what is using the memory
# unlike: how much memory is swap using
def memory_usage() -> str:
    """How much memory (RAM) and swap is used and available."""
    memory = get_memory_usage()
    swap = f"Swap: {memory['swap_used']} used of {memory['swap_total']}."
    return (
        f"Memory on {memory['host']} is **{memory['percent']}% used**: {memory['used']} of {memory['total']}, "
        f"{memory['available']} available. {swap if memory['swap_total_bytes'] else 'There is no swap.'}"
    )
