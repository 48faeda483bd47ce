"""Heaps, kept as sorted lists."""

import bisect
import builtins


def nsmallest(n, iterable, key=None):
    items = list(iterable)
    return [items[at] for at in builtins._ranked(sorted, items, key)[: max(n, 0)]]


def nlargest(n, iterable, key=None):
    items = list(iterable)
    return [items[at] for at in builtins._ranked(sorted, items, key, reverse=True)[: max(n, 0)]]


def heapify(heap):
    heap.sort()


def heappush(heap, item):
    bisect.insort(heap, item)


def heappop(heap):
    return heap.pop(0)


def heappushpop(heap, item):
    heappush(heap, item)
    return heappop(heap)
