import json

import jsonschema
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from synapse.models.messages import ToolSpec
from synapse.models.schemas import portable
from tests.fakes import vendors
from tests.models.prompts import READ

TEXT = {"type": "string"}


def rewritten(schema):
    return portable(ToolSpec("tool", "", schema))


def test_a_plain_schema_is_unchanged():
    assert portable(READ).spec == READ


def test_a_top_level_choice_becomes_one_object_that_names_the_choices():
    options = [
        {"properties": {"team": TEXT, key: TEXT}, "required": ["team", key]} for key in ("id", "email")
    ]
    assert rewritten({"oneOf": options}).spec.schema == {
        "type": "object",
        "properties": {"team": TEXT, "id": TEXT, "email": TEXT},
        "required": ["team"],
        "description": "(give one of: team and id; team and email)",
    }


def test_renamed_keys_get_their_names_back_only_where_the_schema_lists_them():
    row = {"type": "object", "properties": {"filter[a]": TEXT}}
    fields = {"$top": TEXT, "_top": TEXT, "rows": {"type": "array", "items": row}, "free": {"type": "object"}}
    tool = rewritten({"type": "object", "properties": fields, "required": ["$top"]})
    assert tool.spec.schema["required"] == ["_top2"]
    given = {"_top2": "a", "_top": "b", "rows": [{"filter_a_": "c"}], "free": {"_top2": "d"}}
    assert tool.restore(given) == {
        "$top": "a",
        "_top": "b",
        "rows": [{"filter[a]": "c"}],
        "free": {"_top2": "d"},
    }


def test_a_constraint_that_some_server_refuses_moves_into_the_description():
    field = {"type": "string", "description": "A name.", "pattern": "(?!x)", "maxLength": 65536}
    assert rewritten({"properties": {"a": field}}).spec.schema["properties"]["a"] == {
        "type": "string",
        "description": "A name. (pattern: (?!x), maxLength: 65536)",
    }


def test_references_that_multiply_stay_small():
    defs = {
        f"d{level}": {
            "type": "object",
            "properties": {f"p{n}": {"$ref": f"#/$defs/d{level + 1}"} for n in range(9)},
        }
        for level in range(40)
    }
    assert len(json.dumps(rewritten({"$ref": "#/$defs/d0", "$defs": defs}).spec.schema)) < 50_000


@pytest.mark.parametrize("tool", [ToolSpec("a.b", "", {}), ToolSpec("list", "", {"type": "array"})])
def test_a_tool_that_no_api_accepts_has_no_portable_form(tool):
    assert portable(tool) is None


KEYS = st.sampled_from(["a", "b", "c"])
LEAVES = st.sampled_from(
    [True, {}, TEXT, {"type": ["integer", "null"]}, {"type": "array"}, {"const": 1}, {"$ref": "#/$defs/x"}]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: st.fixed_dictionaries(
        {},
        optional={
            "type": st.just("object"),
            "properties": st.dictionaries(KEYS, inner),
            "required": st.lists(KEYS, unique=True, max_size=2),
            "additionalProperties": st.booleans(),
            "items": inner,
            **{word: st.lists(inner, min_size=1, max_size=2) for word in ("anyOf", "oneOf", "allOf")},
        },
    ),
    max_leaves=6,
)
DEFS = {"x": {"properties": {"a": {"$ref": "#/$defs/x"}}}}
VALUES = st.dictionaries(KEYS, st.sampled_from([1, "x", None, [], [1], {}, {"a": 1}, {"b": "x"}]))


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(SCHEMAS, st.lists(VALUES, min_size=4, max_size=4))
def test_any_schema_accepts_what_it_did(schema, values):
    original = {"properties": {"value": schema}, "$defs": DEFS}
    accepts = jsonschema.Draft202012Validator(rewritten(original).spec.schema).is_valid
    valid = filter(jsonschema.Draft202012Validator(original).is_valid, [{"value": each} for each in values])
    assert all(map(accepts, valid))


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(SCHEMAS)
def test_any_schema_passes_the_vendors_rules(schema):
    tool = rewritten({"type": "object", "allOf": [schema], "$defs": DEFS})
    assume(tool)
    for check in (vendors.check_claude_tool, vendors.check_openai_tool, vendors.Ollama.check_tool):
        check(0, "tool", tool.spec.schema)
