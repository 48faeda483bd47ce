"""Substitution by a function, and the verbose flag."""

import re

X = VERBOSE = 64
U = UNICODE = 0


def compile(pattern, flags=0):
    if not isinstance(pattern, str):
        return pattern
    return re.compile("(?x)" + pattern, flags - 64) if flags & 64 else re.compile(pattern, flags)


def subn(pattern, repl, string, count=0, flags=0):
    pattern = compile(pattern, flags)
    matches = list(pattern.finditer(string))[: count or None]
    if isinstance(repl, str):
        return pattern.sub(repl, string, count), len(matches)
    pieces, end = [], 0
    for match in matches:
        pieces += [string[end : match.start()], repl(match)]
        end = match.end()
    return "".join(pieces) + string[end:], len(matches)


def sub(pattern, repl, string, count=0, flags=0):
    if isinstance(repl, str):
        return compile(pattern, flags).sub(repl, string, count)
    return subn(pattern, repl, string, count, flags)[0]
