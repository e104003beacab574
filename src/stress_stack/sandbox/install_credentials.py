"""What an install needs to reach a package index, and what no log may show of it."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from stress_stack.domain.errors import SetupError
from stress_stack.sandbox.process_setup import check_variables
from stress_stack.sandbox.protocol import SandboxSettings

CA_BUNDLE = "/opt/trust/ca-bundle.pem"
CA_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "CARGO_HTTP_CAINFO",
)

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
)
_INHERITED = re.compile(
    r"(?i:(http|https|all|no)_proxy|npm_config_registry)"
    r"|PIP_(INDEX_URL|EXTRA_INDEX_URL|TRUSTED_HOST)"
    r"|UV_(INDEX\w*|DEFAULT_INDEX|EXTRA_INDEX_URL|INSECURE_HOST)"
    r"|GO(PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB)"
    r"|CARGO_REGISTRIES_\w+_INDEX|CONDA_CHANNEL_ALIAS",
    re.ASCII,
)
_SECRET_NAME = re.compile(r"TOKEN|PASS|SECRET|KEY(?!RING)|AUTH|CREDENTIAL", re.IGNORECASE)
_USER_INFO = re.compile(r"(?:://|^)([^/\s]+)@")
_QUERY_VALUE = re.compile(r"[?&][^=\s]+=([^&\s]{8,})")
_LOGIN_NAME = re.compile(rf"UV_INDEX_\w*(USERNAME|{_SECRET_NAME.pattern})\w*", re.IGNORECASE)
# Go separates its proxies by a comma or a bar, and a password may hold either.
_ADDRESS = re.compile(r"(?:(?![,|](?:\w+://|(?:direct|off)(?:[,|]|$)))\S)+")
_LOGIN = re.compile(r"^((?:[\w.-]+=)?[\w+.-]+://)?.*(?<!/)@")
_QUERY = re.compile(r"\?.*")
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class IndexAccess:
    variables: tuple[tuple[str, str], ...] = field(repr=False)
    certificates: tuple[bytes, ...] = field(repr=False)

    @classmethod
    def of(cls, settings: SandboxSettings) -> "IndexAccess":
        check_variables(settings.install_variables)
        variables = inherited() | dict(settings.install_variables)
        if settings.withhold_credentials:
            variables = without_logins(variables)
        return cls(tuple(variables.items()), _certificates(settings.ca_bundle))

    @property
    def secrets(self) -> tuple[bytes, ...]:
        found = {secret for pair in self.variables for secret in _secrets(*pair) if secret}
        return tuple(sorted(map(os.fsencode, found), key=len, reverse=True))

    def bundle(self) -> bytes:
        """This machine's own certificates too, because a bundle replaces a program's defaults."""
        system = b"".join(path.read_bytes() for path in map(Path, _SYSTEM_BUNDLES) if path.exists())
        return b"".join(dict.fromkeys((*self.certificates, *_certificates_in(system))))

    def for_process(self) -> dict[str, str]:
        """The variables of an install that has the bundle at CA_BUNDLE."""
        trust = dict.fromkeys(CA_VARIABLES if self.certificates else (), CA_BUNDLE)
        return trust | dict(self.variables)


def inherited() -> dict[str, str]:
    """The user's variables that name proxies and indexes."""
    return {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}


def without_logins(variables: Mapping[str, str]) -> dict[str, str]:
    """The addresses stay, so that a mirror or a proxy that needs no login still serves."""
    return {
        name: _ADDRESS.sub(_public_part, value)
        for name, value in variables.items()
        if not _LOGIN_NAME.fullmatch(name)
    }


def _public_part(address: re.Match[str]) -> str:
    return _QUERY.sub("", _LOGIN.sub(r"\1", address[0]))


def redact(content: bytes, secrets: tuple[bytes, ...]) -> bytes:
    """The length is kept, so that a log can be cut at a known place afterwards."""
    for secret in secrets:
        content = content.replace(secret, b"*" * len(secret))
    return content


def _certificates_in(content: bytes) -> tuple[bytes, ...]:
    """A bundle may also hold a private key, which must stay on the host."""
    return tuple(dict.fromkeys(block + b"\n" for block in _CERTIFICATE.findall(content)))


def _secrets(name: str, value: str) -> Iterator[str]:
    if _SECRET_NAME.search(name):
        yield value
    for user_info in _USER_INFO.findall(value):
        user, _, password = user_info.partition(":")
        yield from (password or user, unquote(password or user))
        yield base64.b64encode(os.fsencode(f"{unquote(user)}:{unquote(password)}")).decode()
        # Some indexes take the token as the user's name, beside a dummy password.
        if len(user) >= 20:
            yield user
    yield from _QUERY_VALUE.findall(value)


def _certificates(chosen: Path | None) -> tuple[bytes, ...]:
    if chosen is None:
        default = Path(os.environ.get("SSL_CERT_FILE", ""))
        readable = default.is_file() and os.access(default, os.R_OK)
        return _certificates_in(default.read_bytes()) if readable else ()
    cure = "Set sandbox.ca_bundle to a PEM file."
    try:
        found = _certificates_in(chosen.read_bytes())
    except OSError as error:
        raise SetupError(f"Can't read the CA bundle {chosen}: {error.strerror}.", cure) from error
    if not found:
        raise SetupError(f"The CA bundle {chosen} holds no certificate.", cure)
    return found
