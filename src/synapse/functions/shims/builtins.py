"""Built-ins that the sandbox lacks, or cannot suspend in to call a tool."""

import builtins
import io
import pathlib

open = io.open
IOError = EnvironmentError = ConnectionError = OSError
UnicodeError = UnicodeDecodeError
#: For `except NotSure`. It is never raised: a decline ends the function on the host.
NotSure = KeyboardInterrupt


def _comparable(key):
    if isinstance(key, pathlib.Path):
        return key.parts
    if isinstance(key, (tuple, list)):
        return [_comparable(part) for part in key]
    return getattr(key, "_order", key)


def _ranked(choose, items, key, **options):
    keys = items if key is None else [key(item) for item in items]
    try:
        return choose(range(len(keys)), key=lambda at: keys[at], **options)
    except TypeError:
        return choose(range(len(keys)), key=lambda at: _comparable(keys[at]), **options)


def sorted(iterable, key=None, reverse=False):
    items = list(iterable)
    return [items[at] for at in _ranked(builtins.sorted, items, key, reverse=reverse)]


def _extreme(choose, given, key, options):
    items = list(given[0] if len(given) == 1 else given)
    return items[_ranked(choose, items, key)] if items else choose(items, **options)


def max(*given, key=None, **options):
    return _extreme(builtins.max, given, key, options)


def min(*given, key=None, **options):
    return _extreme(builtins.min, given, key, options)


def map(function, *iterables):
    return [function(*items) for items in zip(*iterables)]


def filter(function, iterable):
    return [item for item in iterable if (item if function is None else function(item))]


def _raise_if_unsupported(error):
    """Keep `except Exception` from turning a gap in the sandbox into an answer."""
    text = str(error)
    lacking = ("module ", "type object ", "'PosixPath'", "'datetime.", "'re.")
    if (
        isinstance(error, (NotImplementedError, NameError, ImportError))
        or "not yet supported" in text
        or (isinstance(error, AttributeError) and text.startswith(lacking))
    ):
        raise error
