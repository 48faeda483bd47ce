"""The expected texts of the styles are those of OpenAPI 3.1.1, "Style Examples"."""

import json
import random
from urllib.parse import parse_qs, unquote

import pytest

from synapse.cartridges.openapi.operations import FORM, operations
from synapse.cartridges.openapi.serialization import serialize
from synapse.errors import BadArguments

VALUES = ("blue", ["blue", "black"], {"R": 100, "G": 200})


def written(place, value, **rules):
    parameter = {"name": "c", "in": place, "schema": {}, **rules}
    (operation,) = operations(
        {"paths": {"/{c}" if place == "path" else "/": {"get": {"parameters": [parameter]}}}}
    )
    request = serialize(operation, {"c": value})
    return (
        request.path[1:] + "&".join(request.query) + "; ".join(request.cookies) + request.headers.get("c", "")
    )


def posted(media_type, value, **media):
    body = {"content": {media_type: media}}
    (operation,) = operations({"openapi": "3.1.0", "paths": {"/": {"post": {"requestBody": body}}}})
    return serialize(operation, {"body": value})


@pytest.mark.parametrize(
    ("place", "style", "explode", "texts"),
    [
        ("path", "matrix", False, (";c=blue", ";c=blue,black", ";c=R,100,G,200")),
        ("path", "matrix", True, (";c=blue", ";c=blue;c=black", ";R=100;G=200")),
        ("path", "label", False, (".blue", ".blue,black", ".R,100,G,200")),
        ("path", "label", True, (".blue", ".blue.black", ".R=100.G=200")),
        ("path", "simple", False, ("blue", "blue,black", "R,100,G,200")),
        ("path", "simple", True, ("blue", "blue,black", "R=100,G=200")),
        ("header", "simple", False, ("blue", "blue,black", "R,100,G,200")),
        ("header", "simple", True, ("blue", "blue,black", "R=100,G=200")),
        ("cookie", "form", False, ("c=blue", "c=blue,black", "c=R,100,G,200")),
        ("query", "form", False, ("c=blue", "c=blue,black", "c=R,100,G,200")),
        ("query", "form", True, ("c=blue", "c=blue&c=black", "R=100&G=200")),
        ("query", "spaceDelimited", False, ("c=blue", "c=blue%20black", "c=R%20100%20G%20200")),
        ("query", "pipeDelimited", False, ("c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200")),
        (
            "query",
            "deepObject",
            True,
            ("c=blue", "c%5B0%5D=blue&c%5B1%5D=black", "c%5BR%5D=100&c%5BG%5D=200"),
        ),
    ],
)
def test_each_style(place, style, explode, texts):
    assert tuple(written(place, value, style=style, explode=explode) for value in VALUES) == texts


@pytest.mark.parametrize(
    ("value", "rules", "text"),
    [
        ("a b+c", {}, "c=a%20b%2Bc"),
        (["a,b", "c"], {"explode": False}, "c=a%2Cb,c"),
        ("a/b:c&d#e%2F", {"allowReserved": True}, "c=a/b:c%26d%23e%2F"),
        ([1, 2], {"content": {"application/json": {}}}, "c=%5B1%2C2%5D"),
        ([], {"explode": False}, ""),
        ([False, 2.0, ""], {}, "c=false&c=2&c="),
    ],
)
def test_query_values(value, rules, text):
    assert written("query", value, **rules) == text


@pytest.mark.parametrize(
    ("value", "style"), [("", "simple"), ("a/../b", "simple"), (".", "label"), (None, "matrix")]
)
def test_a_path_value_cannot_change_the_route(value, style):
    with pytest.raises(BadArguments):
        written("path", value, style=style)


def test_any_text_survives_the_query_and_the_path():
    chance = random.Random(1)
    for _ in range(300):
        items = ["x" + "".join(chance.choices("a ,;=&+%#?/[]|é\n2F", k=6)) for _ in range(3)]
        assert parse_qs(written("query", items)) == {"c": items}
        assert list(map(unquote, written("path", items).split(","))) == items


def test_a_form_follows_its_encoding():
    fields = {"meta": {"a": {"b": 1}}, "ids": [1, 2], "tags": ["x", "y z"], "raw": {"k": 1}, "none": None}
    request = posted(FORM, fields, encoding={"meta": {"style": "deepObject"}, "ids": {"explode": False}})
    assert request.body["content"] == b"meta%5Ba%5D%5Bb%5D=1&ids=1,2&tags=x&tags=y%20z&raw=%7B%22k%22%3A1%7D"


def test_each_part_of_a_multipart_body_has_its_type():
    request = posted(
        "multipart/form-data",
        {"file": "a,b", "meta": {"k": 1}, "tags": ["x", "y"]},
        schema={"properties": {"file": {"type": "string", "format": "binary"}}},
        encoding={"file": {"contentType": "text/csv"}},
    )
    assert request.body["files"] == [
        ("file", ("file", b"a,b", "text/csv")),
        ("meta", (None, b'{"k":1}', "application/json")),
        ("tags", (None, b"x", None)),
        ("tags", (None, b"y", None)),
    ]


@pytest.mark.parametrize(
    ("media_type", "value", "sent"),
    [
        ("application/merge-patch+json", {"a": None}, json.dumps({"a": None}, separators=(",", ":"))),
        ("application/xml", "<a/>", "<a/>"),
        ("application/x-ndjson", [{"a": 1}, 2], '{"a":1}\n2\n'),
    ],
)
def test_a_body_is_sent_in_its_media_type(media_type, value, sent):
    request = posted(media_type, value)
    assert (request.headers["Content-Type"], request.body["content"].decode()) == (media_type, sent)
