"""Which GitHub to ask, and with which token. An untrusted spec decides neither."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from stress_stack.domain.errors import SetupError, SpecError
from stress_stack.spec.key_types import Address
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import untrusted

PUBLIC_API = "https://api.github.com"
_PUBLIC_HOST = "github.com"
_TOKENS = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_REMOTE = re.compile(
    r"(?:[\w+.-]+://)?(?:[^@/]*@)?(?P<host>[^:/]+)(?::\d+/|[:/]/?)"
    r"(?P<slug>[\w-]+/[\w.-]*?[\w-])(?:\.git)?/*",
    re.ASCII,
)


@dataclass(frozen=True)
class GitHubEndpoint:
    api: str
    token: str = field(repr=False)

    @classmethod
    def of(cls, loaded: LoadedSpec) -> "GitHubEndpoint":
        api = loaded.spec.stages.ingest.github_api
        if api and untrusted(loaded, "stages.ingest.github_api"):
            raise SpecError(
                "stages.ingest.github_api decides where your token goes, "
                "so a repository's spec can't set it until it is trusted.",
                "Run `stress-stack trust`, set it with `spec set --layer user`, "
                "or set GITHUB_API_URL.",
            )
        api = (api or os.environ.get("GITHUB_API_URL", "").strip() or _api_of_gh()).rstrip("/")
        if not re.fullmatch(Address.pattern, api):
            raise SetupError(
                f"GITHUB_API_URL or GH_HOST does not give {Address.meaning}.",
                "Write it like https://github.example.com/api/v3, or unset it.",
            )
        names = _TOKENS if api == PUBLIC_API else _ENTERPRISE_TOKENS + _TOKENS
        tokens = (os.environ.get(name, "").strip() for name in names)
        return cls(api, next(filter(None, tokens), ""))

    def serves(self, host: str) -> bool:
        """Whether this API knows repositories on `host`.

        The user's may be a proxy for the public one.
        """
        own = (urlsplit(self.api).hostname or "").removeprefix("api.")
        return host.removeprefix("www.").removeprefix("ssh.") in (own, _PUBLIC_HOST)


def host_and_slug(remote: str) -> tuple[str, str] | None:
    found = _REMOTE.fullmatch(remote)
    return (found["host"].lower(), found["slug"]) if found else None


def _api_of_gh() -> str:
    host = os.environ.get("GH_HOST", "").strip().lower() or _PUBLIC_HOST
    is_cloud = host == _PUBLIC_HOST or host.endswith(".ghe.com")
    return f"https://api.{host}" if is_cloud else f"https://{host}/api/v3"
