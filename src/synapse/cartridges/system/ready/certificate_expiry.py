# example: when does the certificate for example.com expire -> {"server": "example.com"}
# example: when does the cert for example.com expire -> {"server": "example.com"}
# example: when does the ssl certificate for example.com expire -> {"server": "example.com"}
# example: when does the tls certificate for example.com expire -> {"server": "example.com"}
# example: when does the ssl cert for example.com expire -> {"server": "example.com"}
# example: when does the certificate of example.com expire -> {"server": "example.com"}
# example: when does the cert on example.com expire -> {"server": "example.com"}
# example: check the certificate for example.com -> {"server": "example.com"}
# example: check the ssl certificate for example.com -> {"server": "example.com"}
# example: check the tls certificate for example.com -> {"server": "example.com"}
# example: check ssl for example.com -> {"server": "example.com"}
# example: ssl expiry for example.com -> {"server": "example.com"}
# example: cert expiry for example.com -> {"server": "example.com"}
# example: is the certificate for example.com valid -> {"server": "example.com"}
# example: how many days are left on the certificate for example.com -> {"server": "example.com"}
# example: when does the certificate for https://example.com expire -> {"server": "https://example.com"}
# example: when does the cert for https://example.com expire -> {"server": "https://example.com"}
# example: check the certificate for https://example.com -> {"server": "https://example.com"}
# example: when does the certificate for mail:993 expire -> {"server": "mail:993"}
# example: when does the cert for mail:993 expire -> {"server": "mail:993"}
# example: check the certificate for mail:993 -> {"server": "mail:993"}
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
