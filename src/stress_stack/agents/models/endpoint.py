"""Which model service to call, and with which key. An untrusted spec decides neither."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from stress_stack.agents.models.errors import NoKeyError, UnavailableError
from stress_stack.agents.models.keys import KEY_VARIABLE, find_key
from stress_stack.spec.key_types import Address
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import UntrustedError, require_trust, spending_cap

OPENROUTER = "https://openrouter.ai/api/v1"
URL_VARIABLE = "OPENROUTER_BASE_URL"


@dataclass(frozen=True)
class ModelService:
    base_url: str
    key: str = field(repr=False)
    max_cost: float = 5
    timeout: float = 300
    retries: int = 3
    max_tokens: int = 16_000

    @classmethod
    def of(cls, loaded: LoadedSpec) -> "ModelService":
        """Raises UnavailableError, also when the spec names a service and is not trusted."""
        key = find_key()
        if key is None:
            raise NoKeyError(
                "There is no key for the model service.",
                f"Set {KEY_VARIABLE}, or run `stress-stack configure`.",
            )
        wanted = loaded.spec.models
        cap = spending_cap(loaded, "models.max_cost")
        url = base_url(loaded)
        return cls(url, key.secret, cap, wanted.timeout, wanted.retries, wanted.max_tokens)

    @property
    def is_local(self) -> bool:
        return _is_loopback(self.base_url)


def base_url(loaded: LoadedSpec) -> str:
    try:
        require_trust(loaded, "models.base_url")
    except UntrustedError as error:
        raise UnavailableError(error.cause, error.cure) from None
    url = loaded.spec.models.base_url or os.environ.get(URL_VARIABLE, "").strip() or OPENROUTER
    if not re.fullmatch(Address.pattern, url):
        raise UnavailableError(
            f"{URL_VARIABLE} is not {Address.meaning}.", f"Write it like {OPENROUTER}, or unset it."
        )
    if url.startswith("http:") and not _is_loopback(url):
        raise UnavailableError(
            f"A key is not sent over plain http, as to {url}.",
            "Use the https address, or a tunnel to localhost.",
        )
    return url.rstrip("/").removesuffix("/chat/completions")


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
