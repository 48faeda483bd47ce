"""Reading specs: published ones, old ones and broken ones."""

import contextlib
import copy
import json
import random
import re

import jsonschema
import pytest

from synapse import Synapse
from synapse.cartridges.openapi.client import ApiClient
from synapse.cartridges.openapi.config import ServiceConfig
from synapse.cartridges.openapi.operations import operations
from synapse.cartridges.openapi.spec import parse_spec, read_spec, server_url
from synapse.cartridges.openapi.tools import connect
from synapse.errors import ConfigError
from synapse.policy.secrets import Secrets
from synapse.settings import Settings
from tests.cartridges.openapi.test_tools import SPEC
from tests.fakes.model import define
from tests.fakes.sites import Site
from tests.needs import need_data

SWAGGER = """
swagger: "2.0"
host: example.com
basePath: /v1
paths:
  /lights:
    post:
      parameters:
        - {name: state, in: formData, type: string, enum: [on, off, 2024-01-01]}
        - {name: ids, in: query, type: array, items: {type: integer}}
      responses: {200: {description: ok}}
"""


@pytest.mark.parametrize(
    "file", ["radarr/openapi.json", "sonarr/openapi.json", "discord/openapi.json", "plex/openapi.yaml"]
)
def test_each_operation_of_a_published_spec_has_a_distinct_name_and_a_valid_schema(file):
    found = operations(read_spec(need_data(f"apis/{file}")), 50)
    assert len({operation.name for operation in found}) == len(found) > 100
    for operation in found:
        assert re.fullmatch(r"[a-z0-9_]{1,50}", operation.name) and operation.path in operation.description
        assert "$ref" not in json.dumps(operation.input_schema())
    for operation in found[::10]:
        jsonschema.Draft202012Validator.check_schema(operation.input_schema())


async def test_radarr_works_from_its_spec_which_has_no_operation_ids(workspace, model, monkeypatch):
    code = 'def film_count() -> int:\n    """How many films."""\n    return len(films__get_movie())\n'
    with Site({"/radarr/api/v3/movie": [{"title": "Heat"}]}) as site:
        entry = {"openapi": str(need_data("apis/radarr/openapi.json")), "base_url": f"{site.url}/radarr"}
        (workspace / ".synapserc").write_text(json.dumps({"cartridges": {"films": entry}}))
        model.script(define(code))
        async with Synapse(builtins=False, settings=Settings(trust=True)) as synapse:
            results = [await synapse.ask("count the films") for _ in range(2)]
            effects = [
                synapse.registry.tools[f"films__{verb}_movie_by_id"].effect
                for verb in ("get", "put", "delete")
            ]
    assert [(result.answer, result.model_calls) for result in results] == [("1", 1), ("1", 0)]
    assert effects == ["read", "write", "write"] and len(model.offered) <= 128


async def test_swagger_2_in_yaml_as_windows_saves_it(workspace):
    (workspace / "api.yaml").write_bytes(SWAGGER.replace("\n", "\r\n").encode("utf-8-sig"))
    spec = read_spec(workspace / "api.yaml")
    (operation,) = operations(spec)
    assert server_url(spec) == "https://example.com/v1"
    assert operation.input_schema()["properties"]["state"]["enum"] == ["on", "off", "2024-01-01"]
    with Site({"/lights": {}}) as site:
        api = ApiClient("lights", site.url)
        await api.call(operation, {"state": "on", "ids": [1, 2]})
        await api.close()
    assert (site.requests[0].query, site.requests[0].body) == ({"ids": ["1,2"]}, b"state=on")


@pytest.mark.parametrize(
    "text", ["", "{", "a: [", "[" * 100_000, '{"a":' * 100_000, "<html>"], ids=lambda t: t[:6]
)
def test_what_is_not_a_spec_is_refused(text):
    with pytest.raises(ConfigError, match=r"api\.yaml"):
        parse_spec(text, "api.yaml")


def test_a_spec_may_be_split_over_the_files_in_its_folder(workspace):
    (workspace / "api/paths").mkdir(parents=True)
    (workspace / "outside.yaml").write_text("{name: outside, in: query}")
    (workspace / "api/api.yaml").write_text("paths:\n  /pets:\n    $ref: paths/pets.yaml\n")
    (workspace / "api/shared.json").write_text(
        '{"limit": {"name": "limit", "in": "query", "schema": {"$ref": "#/n"}}, "n": {"type": "integer"}}'
    )
    (workspace / "api/paths/pets.yaml").write_text(
        "get:\n  parameters:\n  - $ref: ../shared.json#/limit\n  - $ref: ../../outside.yaml\n"
    )
    (operation,) = operations(read_spec(workspace / "api/api.yaml"))
    assert operation.input_schema()["properties"] == {"limit": {"type": "integer"}}


def test_a_schema_that_refers_to_itself_stays_small():
    spec = copy.deepcopy(SPEC)
    own = {"$ref": "#/components/schemas/Ticket"}
    spec["components"]["schemas"]["Ticket"] = {
        "allOf": [own] * 30,
        "properties": {f"p{n}": own for n in range(30)},
    }
    for operation in operations(spec):
        assert len(json.dumps(operation.input_schema()) + operation.description) < 30_000


async def test_a_damaged_spec_gives_usable_tools_or_a_config_error(workspace):
    chance, loaded = random.Random(1), 0
    config = ServiceConfig("desk", "here", workspace, "spec.json")
    for _ in range(400):
        node = spec = {
            **copy.deepcopy(SPEC),
            "servers": [{"url": "http://{h}", "variables": {"h": {"default": "x"}}}],
        }
        while True:
            key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not node[key] or not isinstance(node[key], dict | list) or chance.random() < 0.2:
                break
            node = node[key]
        node[key] = chance.choice([None, 7, "x", [], [7], {}, {"$ref": "#/paths"}, {"a": 7}])
        (workspace / "spec.json").write_text(json.dumps(spec))
        with contextlib.suppress(ConfigError):
            for tool in (await connect(config, Settings(), Secrets()))[1]:
                assert tool.description and json.dumps(tool.schema)
            loaded += 1
    assert loaded > 150
