from tests.fakes.runtimes import ledger, webhook  # noqa: F401
