# example: when does the certificate for example.com expire -> {"server": "example.com"}
# example: check the certificate for https://example.com -> {"server": "https://example.com"}
# example: when does the certificate for 192.0.2.5:8443 expire -> {"server": "192.0.2.5:8443"}
# example: when does the certificate for example.com:8443 expire -> {"server": "example.com:8443"}
# phrasing: check ssl for {server}
# phrasing: check the ssl certificate for {server}
# phrasing: check the tls certificate for {server}
# phrasing: how many days are left on the certificate for {server}
# terms: certificate, ssl, tls
# terms: expire, expiry, expiration, valid, run out, days left
# harmless: when, date, howlong
# values: server is http*://*, *.*, *:*
# values: server is not *.py, *.js, *.ts, *.sh, *.service, *.pem, *.crt, *.cer, *.der, *.cert, /*, ./*, ../*, ~*
def certificate_expiry(server: str) -> str:
    """When a server's TLS (SSL) certificate expires, and whether it is valid."""
    found = check_tls_certificate(server=server)
    days = found["days_left"]
    when = "**has expired**" if days < 0 else f"expires in **{days} day{'' if days == 1 else 's'}**"
    trust = "is trusted" if found["trusted"] else f"is not trusted ({found['problem']})"
    return (
        f"The certificate for {found['server']} {when}, on {found['expires'][:10]}. "
        f"It was issued by {found['issuer']}, and {trust} on {found['host']}."
    )
