"""When a function's templates stop being believed on new names.

"Weather in {city}" is right for any name until the function also takes a country, and nothing would
ever show it: a template's answers are not checked. So each new example is held against the older
ones. Once a function is in doubt, new names reach it only through the classifier and its error budget.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import sqlalchemy as sa

from synapse.core import Caller
from synapse.functions.coercion import same_arguments
from synapse.functions.templates import RequestTemplate, Slot
from synapse.functions.tokenizer import tokenize
from synapse.functions.types import SHIPPED, Example, Version, serves
from synapse.store.tables.functions import examples, functions

_TOLERATED = 1
#: Examples times text parameters. By then the tagger knows more than any one template.
_SEASONED = 40
_LOOK_BACK = 3000
_MOST_COMPARED = 100
_LEARNED = ~examples.c.owner.startswith(SHIPPED)


def doubted(connection: sa.Connection, function_ids: set[int]) -> set[int]:
    """Those of the functions that are in doubt."""
    query = sa.select(functions.c.id).where(functions.c.id.in_(function_ids), functions.c.doubts > _TOLERATED)
    return set(connection.scalars(query))


def examine(
    connection: sa.Connection,
    version: Version,
    example: Example,
    template: RequestTemplate,
    caller: Caller,
    row_id: int,
) -> None:
    """Counts what a new example, stored as `row_id`, shows against its function's templates."""
    function_id = version.function_id
    if not template.open_slots or doubted(connection, {function_id}):
        return
    if caller.role == "requester" and version.owner != caller.id:
        return  # What a requester teaches changes nothing for others.
    own = connection.scalars(
        sa.select(examples.c.template).where(examples.c.function_id == function_id, _LEARNED)
    ).all()
    texts = sum(parameter.type == "str" and parameter.choices is None for parameter in version.parameters)
    if len(own) * texts >= _SEASONED:
        doubts = _TOLERATED + 1
    else:
        openings = dict(_openings(template))
        rivals = (pair for parts in own for pair in _openings(RequestTemplate.from_json(parts)))
        doubts = int(any(openings.get(word, name) != name for word, name in rivals))
        doubts += _misread(connection, version, example, template, caller, row_id)
    if doubts:
        more = functions.update().values(doubts=functions.c.doubts + doubts)
        connection.execute(more.where(functions.c.id == function_id))


def _openings(template: RequestTemplate) -> Iterator[tuple[str, str]]:
    """The word before each slot that takes a name, with the slot's parameter."""
    for before, part in pairwise(template.parts):
        if isinstance(before, str) and isinstance(part, Slot) and part in template.open_slots:
            yield before, part.name


def _misread(
    connection: sa.Connection,
    version: Version,
    example: Example,
    template: RequestTemplate,
    caller: Caller,
    row_id: int,
) -> int:
    """How many earlier requests the template would have answered otherwise than the model did."""
    query = sa.select(examples).where(examples.c.id.between(row_id - _LOOK_BACK, row_id - 1), _LEARNED)
    for word in sorted(filter(str.isascii, template.words), key=len)[-3:]:
        query = query.where(examples.c.request.icontains(word, autoescape=True))
    misread = 0
    for row in connection.execute(query.order_by(examples.c.id.desc()).limit(_MOST_COMPARED)):
        bound = template.bind(row.request, tokenize(row.request), example.arguments)
        if bound is not None and bound != example.arguments and serves(row.owner, row.role, caller):
            alike = same_arguments(version.parameters, bound, row.arguments)
            misread += row.function_id != version.function_id or not alike
    return misread
