"""A web server on loopback whose replies a test chooses."""

import json
import os
import subprocess
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query_text: str
    headers: dict
    body: bytes

    @property
    def query(self):
        return parse_qs(self.query_text)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict | None = None


class Site:
    """`pages` maps a path to a reply, or to a function of the request; `otherwise` gets the rest.

    Anything but a `Reply` is the body of a 200, and a body that is not bytes or text is sent as JSON.
    """

    def __init__(self, pages=None, otherwise=None):
        self.pages = pages or {}
        self.otherwise = otherwise or Reply("Not found", 404)
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def git_host(folder):
    """Serves the repositories in a folder, with git's own `http-backend`."""

    def serve(request):
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query_text,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], input=request.body, env=env, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(body, int(headers.pop("Status", "200")[:3]), headers)

    return serve


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self):
        site, url = self.server.site, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        sent = self.rfile.read(int(headers.get("content-length", 0)))
        site.requests.append(request := Request(self.command, url.path, url.query, headers, sent))
        reply = site.pages.get(url.path, site.otherwise)
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        is_data = not isinstance(reply.body, bytes | str)
        body = json.dumps(reply.body) if is_data else reply.body
        body = body.encode() if isinstance(body, str) else body
        self.send_response(reply.status)
        usual = {"Content-Type": "application/json" if is_data else "text/plain", "Content-Length": len(body)}
        for name, value in {**usual, **(reply.headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _answer
