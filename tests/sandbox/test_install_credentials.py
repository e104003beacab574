"""Which variables and certificates installs get, and that logs don't show their secrets."""

import pytest

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.install_credentials import IndexAccess, redact
from stress_stack.sandbox.log import Log
from stress_stack.sandbox.protocol import SandboxSettings


def test_proxies_and_indexes_are_inherited_and_settings_win(monkeypatch):
    for name in ("https_proxy", "UV_INDEX_HOUSE_PASSWORD", "PIP_INDEX_URL", "MODEL_API_KEY"):
        monkeypatch.setenv(name, "host")
    variables = dict(
        IndexAccess.of(SandboxSettings(install_variables=(("PIP_INDEX_URL", "set"),))).variables
    )
    assert variables["https_proxy"] == variables["UV_INDEX_HOUSE_PASSWORD"] == "host"
    assert variables["PIP_INDEX_URL"] == "set"
    assert "MODEL_API_KEY" not in variables


@pytest.mark.parametrize(
    ("name", "value", "printed", "shown"),
    [
        ("INDEX", "https://me:p%40ss@a.invalid/", "me:p%40ss@a p@ss", "me:******@a ****"),
        ("INDEX", "https://me:p%40ss@a.invalid/", "Basic bWU6cEBzcw==", "Basic ************"),
        ("INDEX", "a=https://one@a.invalid b=https://two@b.invalid", "one two", "*** ***"),
        ("INDEX", "https://a.invalid/?sig=12345678", "?sig=12345678", "?sig=********"),
        ("PROXY", "me:word@proxy.invalid:80", "me:word@proxy", "me:****@proxy"),
        ("NPM_TOKEN", "abc", "sent abc", "sent ***"),
        ("UV_INDEX_STRATEGY", "first-index", "first-index", "first-index"),
    ],
)
def test_only_the_secret_parts_are_redacted(name, value, printed, shown):
    access = IndexAccess(((name, value),), ())
    assert redact(printed.encode(), access.secrets).decode() == shown


@pytest.mark.parametrize(
    ("name", "value", "given"),
    [
        ("UV_INDEX_HOUSE_PASSWORD", "pw", None),
        ("UV_INDEX_HOUSE_USERNAME", "token", None),
        ("UV_INDEX_STRATEGY", "first-index", "first-index"),
        ("UV_INDEX", "a=https://me:pw@a/s https://pw@b/s?sig=pw", "a=https://a/s https://b/s"),
        ("PIP_INDEX_URL", "https://me:p/w@r,d@a.invalid/s", "https://a.invalid/s"),
        ("GOPROXY", "https://me:pw@a|https://me:pw@b,direct", "https://a|https://b,direct"),
        ("npm_config_registry", "https://me:pw@a.invalid/@acme/", "https://a.invalid/@acme/"),
        ("CARGO_REGISTRIES_KEYS_INDEX", "sparse+https://me:pw@a/", "sparse+https://a/"),
        ("https_proxy", "me:pw@proxy.invalid:80", "proxy.invalid:80"),
    ],
)
def test_a_strangers_installs_get_addresses_and_no_logins(monkeypatch, name, value, given):
    monkeypatch.setenv(name, value)
    assert (
        IndexAccess.of(SandboxSettings(withhold_credentials=True)).for_process().get(name) == given
    )
    assert IndexAccess.of(SandboxSettings()).for_process()[name] == value


def test_no_piece_of_a_secret_survives_wherever_the_log_is_cut():
    for offset in range(60):
        log = Log(20, (b"SECRET",))
        for byte in b"." * offset + b"SECRET" + b"." * (60 - offset):
            log.write(bytes([byte]))
        assert not set(log.content()) & set(b"SECRET")
        assert (b"*" in log.content()) == (offset < 10 or offset > 50)


@pytest.mark.parametrize("content", [None, "no certificate"])
def test_a_named_bundle_must_hold_a_certificate(tmp_path, content):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(SetupError, match=r"ca\.pem"):
        IndexAccess.of(SandboxSettings(ca_bundle=tmp_path / "ca.pem"))
