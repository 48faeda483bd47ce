"""Self-signed certificates with a chosen lifetime."""

import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def make_certificate(name, days_left, encoding=serialization.Encoding.PEM):
    """Return the bytes of a certificate for `name`, and of its key. It expires in `days_left` and a half days."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    dates = now - datetime.timedelta(days=90), now + datetime.timedelta(days=days_left + 0.5)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), *dates)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(name)]), critical=False)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    return builder.sign(key, hashes.SHA256()).public_bytes(encoding), key.private_bytes(*form)
