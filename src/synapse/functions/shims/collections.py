"""Names of `collections` that the sandbox lacks."""

OrderedDict = dict
