import contextlib
import datetime
import ipaddress
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.needs import free_port


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path.strip("/") or 200))
        self.send_header("Location", "/200")
        self.end_headers()

    def log_message(self, *_):
        pass


def certify(file, days):
    """Writes a key and its own certificate for 127.0.0.1, which expires in so many days and an hour."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=tested")
    end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=days, hours=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, end - datetime.timedelta(days=90), end)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    pem = serialization.Encoding.PEM
    file.write_bytes(
        builder.add_extension(address, False).sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    return file


@contextlib.contextmanager
def site(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


async def test_a_site_is_up_failing_or_not_answering(system):
    with site() as address:
        assert f"**up**: 200 OK from http://{address}/200" in await system.answer(
            f"is http://{address}/302 up?"
        )
        assert "**failing**: 503" in await system.answer(f"is http://{address}/503 down")
        assert (await system.value("check_http", url=address))["ok"]
    assert "**not answering**" in await system.answer(f"is http://127.0.0.1:{free_port()} up")


@pytest.mark.parametrize("url", ["", "file:///notes.txt", "http://", "http://127.0.0.1:port"])
async def test_what_is_not_a_web_address_is_refused(system, url):
    await system.error("invalid", "check_http", url=url)


async def test_a_certificates_expiry_is_read_whether_or_not_it_is_trusted(system, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certify(tmp_path / "good", 12)))
    with site(tmp_path / "good") as address:
        answer = await system.answer(f"when does the cert for {address} expire?")
        assert "expires in **12 days**" in answer
        assert "is trusted on atlas" in answer
    with site(certify(tmp_path / "old", -3)) as address:
        found = await system.value("check_tls_certificate", server=f"https://{address}/login")
        assert (found["days_left"], found["trusted"]) == (-3, False)
    with site() as address:
        assert "No TLS connection" in await system.error(
            "unavailable", "check_tls_certificate", server=address
        )
