"""Read when the certificates in a file expire."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

from synapse.core import Context
from synapse.errors import BadArguments, Unavailable

if TYPE_CHECKING:
    from cryptography import x509

MAX_FILE_BYTES = 4 * 2**20


class CertificateDates(TypedDict):
    subject: str
    issuer: str
    names: list[str]
    starts: str
    expires: str
    days_left: int


class CertificateFile(CertificateDates):
    host: str
    path: str
    chain: list[CertificateDates]


def check_certificate_file(context: Context, path: str) -> CertificateFile:
    """When the certificate in a PEM or DER file expires. `days_left` is negative once it has; `chain` is the rest."""
    from cryptography import x509

    scope = context.scope
    # A certificate is public, so it may be read from anywhere unless the user has configured a scope.
    real = scope.resolve(path, also=() if scope.settings.scope.paths else (Path("/"),))
    if not real.is_file():
        raise BadArguments(f"There is no file {path} on {scope.workspace.host}.")
    try:
        with real.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Unavailable(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise BadArguments(
            f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MiB for a certificate file."
        )
    try:
        is_pem = b"-----BEGIN" in data
        found = x509.load_pem_x509_certificates(data) if is_pem else [x509.load_der_x509_certificate(data)]
        first, *chain = map(_dates, found)
    except ValueError:
        raise BadArguments(
            f"{path} holds no certificate in DER, or in PEM saved as ASCII or UTF-8."
        ) from None
    return CertificateFile(**first, host=scope.workspace.host, path=str(real), chain=chain)


def _dates(certificate: "x509.Certificate") -> CertificateDates:
    from cryptography import x509

    extensions = (each.value for each in certificate.extensions)
    expires = certificate.not_valid_after_utc
    return CertificateDates(
        subject=certificate.subject.rfc4514_string(),
        issuer=certificate.issuer.rfc4514_string(),
        names=[
            str(name.value)
            for each in extensions
            if isinstance(each, x509.SubjectAlternativeName)
            for name in each
        ],
        starts=certificate.not_valid_before_utc.isoformat(),
        expires=expires.isoformat(),
        days_left=int((expires.timestamp() - time.time()) // 86400),
    )
