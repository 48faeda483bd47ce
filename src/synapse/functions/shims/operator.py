"""The functions of `operator` that serve as sort keys and in `reduce`."""


def itemgetter(*keys):
    return lambda row: row[keys[0]] if len(keys) == 1 else tuple([row[key] for key in keys])


def attrgetter(*names):
    return lambda row: getattr(row, names[0]) if len(names) == 1 else tuple([getattr(row, n) for n in names])


def add(a, b):
    return a + b


def mul(a, b):
    return a * b
