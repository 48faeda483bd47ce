from cryptography.hazmat.primitives.serialization import Encoding

from tests.fakes.certificates import make_certificate


async def test_a_certificate_file_says_when_it_expires(system, tmp_path):
    pem = make_certificate("shop.test", 12)[0]
    der = make_certificate("shop.test", 12, Encoding.DER)[0]
    for content in (pem, der, b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n"), b"Bag Attributes\n" + pem):
        (tmp_path / "shop.crt").write_bytes(content)
        assert "**12 days**" in await system.answer(f"when does {tmp_path}/shop.crt expire?")


async def test_a_link_of_the_chain_that_ends_sooner_is_named(system, workspace):
    (workspace / "chain.pem").write_bytes(
        make_certificate("shop.test", 80)[0] + make_certificate("ca.test", -3)[0]
    )
    assert "CN=ca.test, ends sooner" in await system.answer("when does chain.pem expire")


async def test_a_certificate_is_valid_until_it_expires(system, workspace):
    for days, verdict in ((12, "Yes"), (-3, "No")):
        (workspace / "shop.crt").write_bytes(make_certificate("shop.test", days)[0])
        assert (await system.answer("is shop.crt still valid?")).startswith(verdict)


async def test_any_link_of_a_chain_can_expire_within_a_period(system, workspace):
    for days, verdict in (([30], "No"), ([29], "Yes"), ([-3], "Yes"), ([80, 5], "Yes")):
        (workspace / "shop.crt").write_bytes(b"".join(make_certificate("shop.test", n)[0] for n in days))
        assert (await system.answer("does shop.crt expire within 30 days?")).startswith(verdict)


async def test_a_key_is_not_read(system, workspace):
    (workspace / "shop.pem").write_bytes(make_certificate("shop.test", 1)[1])
    await system.error("denied", "check_certificate_file", path="shop.pem")


async def test_a_file_that_is_no_certificate_is_refused(system, workspace):
    (workspace / "notes.crt").write_text("soon")
    assert "holds no certificate" in await system.error("invalid", "check_certificate_file", path="notes.crt")
