# example: when does /etc/ssl/certs/shop.pem expire -> {"path": "/etc/ssl/certs/shop.pem"}
# example: when does the certificate shop.crt expire -> {"path": "shop.crt"}
# phrasing: when does {path} expire
# phrasing: when does the certificate in {path} expire
# phrasing: when does the certificate at {path} expire
# phrasing: when does the certificate file {path} expire
# phrasing: check the certificate {path}
# phrasing: has {path} expired
# phrasing: is {path} expired
# phrasing: expiry date of {path}
# phrasing: how many days are left on {path}
# terms: expire, expiry, expiration, run out, days left
# harmless: when, date, certificate, file, ssl, tls
# values: path is *.pem, *.crt, *.cer, *.der, *.cert
def certificate_file_expiry(path: str) -> str:
    """When the certificate in a file expires."""
    found = check_certificate_file(path=path)
    days = found["days_left"]
    when = "**has expired**" if days < 0 else f"expires in **{days} day{'' if days == 1 else 's'}**"
    lines = [
        f"The certificate in `{found['path']}` on {found['host']} {when}, on {found['expires'][:10]}. "
        f"It is for {', '.join(found['names']) or found['subject']}, and was issued by {found['issuer']}."
    ]
    sooner = sorted(
        [each for each in found["chain"] if each["expires"] < found["expires"]],
        key=lambda each: each["expires"],
    )
    lines += [
        f"Another in the file, {each['subject']}, ends sooner, on {each['expires'][:10]}."
        for each in sooner[:1]
    ]
    return " ".join(lines)
