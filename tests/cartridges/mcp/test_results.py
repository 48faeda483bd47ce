import pytest
from mcp import types

from synapse.cartridges.mcp.results import tool_value


@pytest.mark.parametrize(
    ("texts", "data", "value"),
    [
        (["The body."], {"pages": 2}, {"pages": 2, "text": "The body."}),
        (["The body."], {"result": "ok"}, {"result": "ok", "text": "The body."}),
        (["The body."], {"text": "a"}, {"text": "a", "text_content": "The body."}),
        (['{\n "pages": 2}'], {"pages": 2}, {"pages": 2}),
        (["The body."], {"content": "The body."}, {"content": "The body."}),
        (["a", "1"], {"result": ["a", 1]}, ["a", 1]),
        (["a", "b"], None, "a\nb"),
    ],
)
def test_text_is_kept_beside_structured_content_unless_it_repeats_it(texts, data, value):
    result = types.CallToolResult(content=[types.TextContent(text=t) for t in texts], structured_content=data)
    assert tool_value(result, None) == value
