"""A TCP relay on loopback between a browser and the server, whose connections a test can drop."""

import contextlib
import select
import socket
import socketserver
import threading


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        if relay.is_down:
            return
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", relay.target)) as upstream:
            peers = {self.request: upstream, upstream: self.request}
            for each in peers:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            relay.clients.append(self.request)
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.clients = []
        self.is_down = False
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @contextlib.contextmanager
    def down(self):
        """Drop every connection, and refuse new ones until the block ends."""
        self.is_down = True
        while self.clients:
            with contextlib.suppress(OSError):
                self.clients.pop().shutdown(socket.SHUT_RDWR)
        try:
            yield
        finally:
            self.is_down = False

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
