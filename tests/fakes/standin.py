"""What the stand-ins for Plex, Radarr, Sonarr and Discord share: a loopback server, and a published spec."""

import asyncio
import functools
import json
import os
import re
import threading

import yaml
from aiohttp import web
from openapi_schema_validator import OAS30Validator, OAS31Validator

from tests.needs import DATA, free_port, need_data


class StandIn:
    """Serves `handle` on a thread of its own. What it rejects as malformed is in `faults`, and fails the test."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.faults = []
        self._loop = asyncio.new_event_loop()
        self._runner = None

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def start(self):
        async def handle(request):
            try:
                return await self.handle(request)
            except (web.HTTPException, ConnectionError):
                raise
            except Exception as error:
                self.faults.append(f"{request.method} {request.path}: {error!r}")
                raise

        async def start():
            app = web.Application()
            app.router.add_route("*", "/{path:.*}", handle)
            self._runner = web.AppRunner(app, shutdown_timeout=0.1, access_log=None)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port).start()

        self.run(start())

    def stop(self):
        """Close the port, until `start`."""
        if runner := self._runner:
            self._runner = None
            self.run(runner.cleanup())

    def __enter__(self):
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        assert not self.faults, self.faults


class Spec:
    """An OpenAPI spec from the public data. Where a checkout has none, outside CI, nothing is checked."""

    def __init__(self, path):
        self.paths, self._validators = None, {}
        if os.environ.get("CI") or (DATA / path).exists():
            text = need_data(path).read_text()
            self._spec = json.loads(text) if path.endswith("json") else yaml.load(text, yaml.CSafeLoader)
            self._validator = OAS31Validator if self._spec["openapi"] >= "3.1" else OAS30Validator
            # Literal paths first; a catch-all for the web interface is no part of the API.
            listed = sorted((p for p in self._spec["paths"] if p != "/{path}"), key=lambda p: p.count("{"))
            self.paths = {re.compile(re.sub(r"\{\w+\}", "[^/]+", p)): self._spec["paths"][p] for p in listed}

    def _resolved(self, part):
        steps = part["$ref"].split("/")[1:] if "$ref" in part else []
        return functools.reduce(dict.get, steps, self._spec) if steps else part

    def _errors(self, schema, value):
        if id(schema) not in self._validators:
            self._validators[id(schema)] = self._validator({**schema, "components": self._spec["components"]})
        errors = self._validators[id(schema)].iter_errors(value)
        return [f"{error.json_path}: {error.message[:300]}" for error in errors]

    def faults(self, method, path, query, body, any_query=False):
        """Return each way in which a request breaks the spec."""
        if self.paths is None:
            return []
        item = next((item for pattern, item in self.paths.items() if pattern.fullmatch(path)), {})
        if (operation := item.get(method.lower())) is None:
            return [f"{method} {path} is not in the spec"]
        listed = map(self._resolved, [*item.get("parameters", []), *operation.get("parameters", [])])
        known = {parameter["name"]: parameter for parameter in listed if parameter["in"] == "query"}
        faults = [
            f"{name} is required" for name, p in known.items() if p.get("required") and name not in query
        ]
        for name, text in query.items():
            if name in known:
                if all(self._errors(known[name]["schema"], value) for value in _readings(text)):
                    faults += self._errors(known[name]["schema"], text)
            elif not any_query:
                faults.append(f"{name} is not a parameter")
        if body is not None:
            faults += self._errors(operation["requestBody"]["content"]["application/json"]["schema"], body)
        return [f"{method} {path}: {fault}" for fault in faults]


def _readings(text):
    """Return the values that a query parameter's text could stand for."""
    flags = {"true": [True], "1": [True], "false": [False], "0": [False]}.get(text, [])
    return [*flags, *([int(text), [int(text)]] if text.removeprefix("-").isdigit() else []), text, [text]]


spec = functools.cache(Spec)
