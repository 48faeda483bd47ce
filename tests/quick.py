"""A pytest plugin for `scripts/check --quick`. It leaves out each test that uses a slow part.

A test is slow if it is marked so, or if its code, its fixtures or their helpers use one of the names below.
"""

import inspect
import sys
from functools import cache
from types import CodeType

SLOW_NAMES = {
    *("need_program", "need_data", "unavailable"),  # Other programs and public data: see needs.py.
    *("executable", "Popen"),  # Another Python, or a server.
    *("Runtime", "create_runtime", "Bot"),  # DBOS.
    "serve_forever",  # A stand-in on loopback, the scripted model included.
}


def _names(code):
    nested = (
        name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)
    )
    return {*code.co_names, *nested}


def _is_ours(thing):
    return (inspect.isfunction(thing) or inspect.isclass(thing)) and thing.__module__.startswith("tests.")


@cache
def _is_slow(start):
    seen, todo = {start}, [start]
    while todo:
        thing = todo.pop()
        if inspect.isclass(thing):
            used = [*thing.__bases__, *vars(thing).values()]
        else:
            names = _names(thing.__code__)
            used = [thing.__globals__.get(name) for name in names]
            if names & SLOW_NAMES or any(
                type(each) in (list, tuple) and sys.executable in each for each in used
            ):
                return True
        found = {inspect.unwrap(each) for each in used if _is_ours(each)}
        todo += filter(_is_ours, found - seen)
        seen |= found
    return False


def _needs_a_slow_part(item):
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    on_postgres = hasattr(item, "callspec") and item.callspec.params.get("either_database") == "postgres"
    functions = filter(_is_ours, map(inspect.unwrap, [item.function, *fixtures]))
    return on_postgres or item.get_closest_marker("slow") or any(map(_is_slow, functions))


def pytest_collection_modifyitems(config, items):
    slow = set(filter(_needs_a_slow_part, items))
    config.hook.pytest_deselected(items=list(slow))
    items[:] = [item for item in items if item not in slow]
