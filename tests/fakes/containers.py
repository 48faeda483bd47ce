"""A real Kubernetes API server with a stand-in kubelet, and a stand-in Docker engine, all on loopback."""

import contextlib
import json
import re
import ssl
import struct
import subprocess
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.fakes.servers import _listening, _Process
from tests.needs import free_port, need_program

_ID = "a" * 64


class _StandIn:
    """Answers with `reply(method, path, query)`, a status and a body. `requests` holds what it was asked."""

    def __init__(self, tls=None):
        self.requests = []
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                url = urlsplit(self.path)
                asked = (self.command, re.sub(r"^/v[\d.]+", "", url.path), parse_qs(url.query))
                stand_in.requests.append(asked)
                status, body = stand_in.reply(*asked)
                self.send_response(status)
                self.send_header("Api-Version", "1.44")
                self.send_header(
                    "Content-Type", "text/plain" if isinstance(body, bytes) else "application/json"
                )
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

            do_GET = do_HEAD = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Kubelet(_StandIn):
    def reply(self, method, path, query):
        lines = ["panic: out of memory"] if query.get("previous") else ["starting", "listening", "ready"]
        return 200, "".join(f"{line}\n" for line in lines[-int(query["tailLines"][0]) :]).encode()


class _Etcd(_Process):
    def start(self):
        self.url, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        command = [
            need_program("etcd"),
            "--data-dir=data",
            "--unsafe-no-fsync",
            f"--initial-cluster=default={peer}",
        ]
        command += [f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"]
        command += [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        self._spawn(command, lambda: _listening(urlsplit(self.url).port), cwd=self.folder)


class Cluster(_Process):
    """It has no controllers, so objects stay as they are put. `config` is its kubeconfig."""

    def __init__(self):
        self._program, self.kubectl = need_program("kube-apiserver"), need_program("kubectl")
        super().__init__()
        self.config = self.folder / "kubeconfig"
        self._parts = contextlib.ExitStack()

    def start(self):
        key, certificate, port = self.folder / "key", self.folder / "certificate", free_port()
        command = [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
        ]
        command += ["-subj", "/CN=tested", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.kubelet, etcd = self._parts.enter_context(_Kubelet(tls)), self._parts.enter_context(_Etcd())
        self._url, self._trust = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=certificate)
        (self.folder / "tokens").write_text("tested,admin,1,system:masters\n")
        config = {
            "clusters": [
                {"name": "c", "cluster": {"server": self._url, "certificate-authority": str(certificate)}}
            ],
            "users": [{"name": "u", "user": {"token": "tested"}}],
            "contexts": [{"name": "staging", "context": {"cluster": "c", "user": "u"}}],
        }
        self.config.write_text(json.dumps({**config, "current-context": "staging"}))
        options = {
            "etcd-servers": etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "tls-cert-file": certificate,
            "tls-private-key-file": key,
            "token-auth-file": "tokens",
            "service-account-key-file": certificate,
            "service-account-signing-key-file": key,
            "service-account-issuer": self._url,
            "disable-admission-plugins": "ServiceAccount",
        }
        command = [self._program, *(f"--{name}={value}" for name, value in options.items())]
        self._spawn(
            command, lambda: self.has("/readyz") and self.has("/api/v1/namespaces/default"), cwd=self.folder
        )

    def send(self, method, path, body=None):
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": "Bearer tested", "Content-Type": kind}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, headers, method=method)
        with urllib.request.urlopen(request, context=self._trust, timeout=60) as reply:
            return reply.read()

    def has(self, path):
        with contextlib.suppress(OSError):
            return self.send("GET", path)

    def stop(self):
        self.kill()

    def __exit__(self, *_):
        super().__exit__()
        self._parts.close()


class DockerEngine(_StandIn):
    """One container, `web`, in the shapes of the Engine API. `actions` are those of its past events."""

    actions = ("exec_start: sh", "die")

    def reply(self, method, path, query):
        action = path.removeprefix("/containers/").replace(_ID, "web").replace(_ID[:12], "web")
        if path == "/_ping":
            return 200, b"OK"
        if path == "/events":
            about = {"ID": _ID, "Attributes": {"name": "web", "exitCode": "137"}}
            events = ({"Type": "container", "Action": a, "Actor": about, "time": 60} for a in self.actions)
            return 200, b"".join(json.dumps(event).encode() + b"\n" for event in events if "until" in query)
        if action == "json":
            ports = [{"IP": "127.0.0.1", "PrivatePort": 80, "PublicPort": 8080, "Type": "tcp"}]
            web = {"Id": _ID, "Names": ["/web"], "Image": "shop:2", "State": "running", "Ports": ports}
            job = {
                "Id": "d" * 64,
                "Names": ["/job"],
                "Image": "job:1",
                "State": "exited",
                "Status": "Exited (1)",
            }
            return 200, [{**web, "Status": "Up 2 hours (unhealthy)"}, *([job] if "all" in query else [])]
        if action == "web/json":
            variables = ["MODE=live", "DB_PASSWORD=hunter2", "DB=postgres://me:hunter2@db/shop"]
            config = {
                "Image": "shop:2",
                "Env": variables,
                "Cmd": ["serve", "--api-key=hunter2", "--token", "hunter2"],
            }
            return 200, {"Id": _ID, "State": {"Status": "running", "OOMKilled": True}, "Config": config}
        if action == "web/logs":
            lines = [
                f"2025-01-01T10:00:0{n}.000000000Z {text}\n".encode()
                for n, text in enumerate(["a", "oops", "b"])
            ]
            return 200, b"".join(
                struct.pack(">BxxxI", 1 + n % 2, len(line)) + line for n, line in enumerate(lines)
            )
        if action == "web/stats":
            cpu = {"cpu_usage": {"total_usage": 25}, "system_cpu_usage": 100, "online_cpus": 2}
            return 200, {
                "name": "/web",
                "id": _ID,
                "cpu_stats": cpu,
                "memory_stats": {"usage": 2**28, "limit": 2**30},
            }
        if (method, action) == ("POST", "web/restart"):
            return 204, b""
        return 404, {"message": f"No such container: {action.partition('/')[0]}"}
