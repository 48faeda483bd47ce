"""Names of `collections` that the sandbox lacks."""

OrderedDict = abc__Mapping = dict
abc__Sequence = (list, tuple, str, bytes, range)
abc__Iterable = (*abc__Sequence, dict, set, frozenset)
