# example: does shop.crt expire within 30 days -> {"path": "shop.crt", "days": 30}
# example: does /etc/ssl/certs/shop.pem expire within 14 days -> {"path": "/etc/ssl/certs/shop.pem", "days": 14}
# phrasing: will {path} expire within {days} days
# phrasing: does {path} expire in the next {days} days
# phrasing: will {path} expire in the next {days} days
# phrasing: does the certificate {path} expire within {days} days
# phrasing: tell me when {path} expires within {days} days
# unlike: does shop.crt expire within 3 weeks
# unlike: does shop.crt expire after 30 days
# values: path is *.pem, *.crt, *.cer, *.der, *.cert
def certificate_file_expires_within(path: str, days: int) -> str:
    """Whether any certificate in a file expires within a number of days, or already has, as yes or no."""
    found = check_certificate_file(path=path)
    first = sorted([found, *found["chain"]], key=lambda each: each["expires"])[0]
    which = f"The certificate for {first['subject']}" if found["chain"] else "The certificate"
    return (
        f"{'Yes' if first['days_left'] < days else 'No'}. {which} in `{found['path']}` on {found['host']} "
        f"{'expired' if first['days_left'] < 0 else 'expires'} on {first['expires'][:10]}."
    )
