import pytest
from mcp import types

from synapse.cartridges.mcp.elicitation import elicit


async def answered(field, *answers, required=True):
    """Return the action and the value that a one-field form gets from these answers."""
    typed = iter(answers)

    async def ask(question, options):
        return next(typed)

    schema = {"type": "object", "properties": {"x": field}, "required": ["x"] * required}
    result = await elicit("s", types.ElicitRequestFormParams(message="?", requested_schema=schema), ask)
    return result.action, (result.content or {}).get("x")


@pytest.mark.parametrize(
    ("field", "answers", "value"),
    [
        ({"type": "integer", "maximum": 5}, ["many", "9", "4"], 4),
        ({"type": "number"}, ["nan", "1.5"], 1.5),
        ({"type": "boolean"}, ["N"], False),
        ({"type": "string", "default": "Ann"}, [""], "Ann"),
        ({"type": "string", "oneOf": [{"const": "r", "title": "Red"}]}, ["blue", "red"], "r"),
        ({"type": "array", "items": {"type": "string", "enum": ["a", "b"]}}, ["a, b"], ["a", "b"]),
    ],
)
async def test_an_answer_is_converted_and_asked_for_again_until_it_fits(field, answers, value):
    assert await answered(field, *answers) == ("accept", value)


async def test_the_user_may_decline():
    assert await answered({"type": "string"}, "Decline") == ("decline", None)


async def test_only_an_optional_field_may_stay_empty():
    assert await answered({"type": "string"}, "", required=False) == ("accept", None)
    assert await answered({"type": "string"}, "", "", "") == ("cancel", None)


async def test_an_address_is_shown_and_not_opened():
    async def ask(question, options):
        return options[0] if "https://example.com/pay" in question else ""

    request = types.ElicitRequestURLParams(message="Pay.", url="https://example.com/pay")
    assert (await elicit("s", request, ask)).action == "accept"
