# example: memory
# example: memory usage
# example: ram usage
# example: free memory
# example: free -h
# example: free -m
# example: check memory
# example: check memory usage
# example: check the memory
# example: check ram
# example: show memory usage
# example: show me the memory usage
# example: what is the memory usage
# example: what's my memory usage
# example: what is the current memory usage
# example: how much memory is free
# example: how much memory is used
# example: how much memory is left
# example: how much memory is available
# example: how much memory is in use
# example: how much memory is being used
# example: how much memory am I using
# example: how much memory do I have
# example: how much free memory is there
# example: how much ram is free
# example: how much ram is used
# example: how much ram is left
# example: how much ram is available
# example: how much ram is being used
# example: how much ram do I have
# example: how much ram does this machine have
# example: are we low on memory
# example: am I running out of memory
# example: swap usage
# example: how much swap is used
# example: is the machine swapping
# example: total memory
# example: available memory
# example: memory status
# example: how is memory
# example: how much memory
# example: is memory low
# example: is memory usage high
# example: how much memory do I have left
# example: how much free memory do I have
# example: how much memory does the machine have
# example: how full is memory
# example: ram
# example: show the memory
# example: is the server running out of memory
# example: check how much memory is free
# example: do I have enough memory
# example: are we swapping
def memory_usage() -> str:
    """How much memory (RAM) and swap is used and available."""
    memory = get_memory_usage()
    swap = f"Swap: {memory['swap_used']} used of {memory['swap_total']}."
    return (
        f"Memory on {memory['host']} is **{memory['percent']}% used**: {memory['used']} of {memory['total']}, "
        f"{memory['available']} available. {swap if memory['swap_total_bytes'] else 'There is no swap.'}"
    )
