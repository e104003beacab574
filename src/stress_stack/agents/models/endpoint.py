"""Which model service to call, and with which key. An untrusted spec decides neither."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from stress_stack.agents.models.errors import NoKeyError, UnavailableError
from stress_stack.agents.models.keys import KEY_VARIABLE, find_key, key_in
from stress_stack.agents.models.prices import Price
from stress_stack.spec.agent_keys import BUILT_IN_SERVICES, ServiceKeys
from stress_stack.spec.key_types import Address
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.top_level_keys import Spec
from stress_stack.spec.trust import UntrustedError, require_trust, spending_cap

OPENROUTER = "https://openrouter.ai/api/v1"
URL_VARIABLE = "OPENROUTER_BASE_URL"
_NO_KEY = "none"
_ROUTE_KEYS = tuple(
    f"{routes}.*.{key}"
    for routes in ("tiers", "roles", "eval.contenders")
    for key in ("service", "price")
)


@dataclass(frozen=True)
class ModelService:
    base_url: str
    key: str = field(repr=False)
    """Empty for a service that takes none."""
    max_cost: float = 5
    timeout: float = 300
    retries: int = 3
    max_tokens: int = 16_000
    price: Price | None = None
    """That of the model which is to be called."""
    is_openrouter: bool = False
    key_source: str = KEY_VARIABLE
    address_key: str = "models.base_url"
    """The spec's key for `base_url`."""

    @classmethod
    def of(
        cls, loaded: LoadedSpec, name: str | None = None, price: Price | None = None
    ) -> "ModelService":
        """`name` is None for the default service.

        Raises UnavailableError, also when the spec chooses the service and is not trusted.
        """
        if name or price:
            _require_trust(loaded, *_ROUTE_KEYS)
        key = key_in(services_of(loaded.spec)[name].key, name) if name else find_key()
        if key is None:
            raise NoKeyError(
                "There is no key for the model service.",
                f"Set {KEY_VARIABLE}, run `stress-stack configure`, or name another `service`.",
            )
        wanted, url = loaded.spec.models, base_url(loaded, name)
        return cls(
            url,
            "" if key.secret == _NO_KEY else key.secret,
            spending_cap(loaded, "models.max_cost"),
            wanted.timeout,
            wanted.retries,
            wanted.max_tokens,
            price,
            is_openrouter=not (name or wanted.base_url) or url == OPENROUTER,
            key_source=key.source,
            address_key=_address_key(name),
        )

    @property
    def is_local(self) -> bool:
        return _is_loopback(self.base_url)


def services_of(spec: Spec) -> dict[str, ServiceKeys]:
    return {**BUILT_IN_SERVICES, **spec.services}


def key_variables(spec: Spec) -> tuple[str, ...]:
    """The variables that hold the keys of the spec's own services."""
    return tuple(service.key for service in spec.services.values() if service.key)


def base_url(loaded: LoadedSpec, name: str | None = None) -> str:
    _require_trust(loaded, f"services.{name}" if name else _address_key(None))
    if name:
        service = services_of(loaded.spec)[name]
        url, has_key = service.base_url, bool(service.key)
    else:
        url = loaded.spec.models.base_url or os.environ.get(URL_VARIABLE, "").strip() or OPENROUTER
        has_key = True
    if not re.fullmatch(Address.pattern, url):
        raise UnavailableError(
            f"{URL_VARIABLE} is not {Address.meaning}.", f"Write it like {OPENROUTER}, or unset it."
        )
    if has_key and url.startswith("http:") and not _is_loopback(url):
        raise UnavailableError(
            f"A key is not sent over plain http, as to {url}.",
            "Use the https address, a tunnel to localhost, or one of `services` with no key.",
        )
    return re.sub(r"/(chat/completions|messages|responses)$", "", url.rstrip("/"))


def _address_key(name: str | None) -> str:
    return f"services.{name}.base_url" if name else "models.base_url"


def _require_trust(loaded: LoadedSpec, *keys: str) -> None:
    try:
        require_trust(loaded, *keys)
    except UntrustedError as error:
        raise UnavailableError(error.cause, error.cure) from None


def _is_loopback(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
