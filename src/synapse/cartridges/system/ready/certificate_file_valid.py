# example: is shop.crt still valid -> {"path": "shop.crt"}
# example: is /etc/ssl/certs/shop.pem still valid -> {"path": "/etc/ssl/certs/shop.pem"}
# phrasing: is the certificate {path} still valid
# phrasing: is the certificate in {path} still valid
# unlike: is shop.crt still valid for example.com
# unlike: is shop.crt no longer valid
# values: path is *.pem, *.crt, *.cer, *.der, *.cert
from datetime import UTC, datetime


def certificate_file_valid(path: str) -> str:
    """Whether the certificate in a file is within its dates, as yes or no."""
    found = check_certificate_file(path=path)
    place = f"The certificate in `{found['path']}` on {found['host']}"
    now = datetime.now(UTC)
    if found["days_left"] < 0:
        return f"No. {place} expired on {found['expires'][:10]}."
    if datetime.fromisoformat(found["starts"]) > now:
        return f"No. {place} is not valid until {found['starts'][:10]}."
    for each in found["chain"]:
        if each["days_left"] < 0 or datetime.fromisoformat(each["starts"]) > now:
            raise NotSure(
                f"The first certificate in {path} is within its dates, but {each['subject']} is not"
            )
    return (
        f"Yes, by its dates. {place} expires on {found['expires'][:10]}. "
        "Its trust and revocation were not checked."
    )
