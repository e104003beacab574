"""A private package index, and the credentials that the user meant for it."""

import netrc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import SplitResult, quote, unquote, urlsplit

from stress_stack.domain.errors import BuildError, SetupError
from stress_stack.domain.prose import listed
from stress_stack.sandbox.install_credentials import inherited, without_logins
from stress_stack.spec import files
from stress_stack.spec.key_types import Address
from stress_stack.spec.loader import LoadedSpec, file_layer, layer_paths
from stress_stack.spec.trust import require_trust, trusts_code, untrusted
from stress_stack.store.repository import without_credentials

_URL = "STRESS_STACK_INDEX_URL"
_USERNAME = "STRESS_STACK_INDEX_USERNAME"
_PASSWORD = "STRESS_STACK_INDEX_PASSWORD"
_TOKEN_USER = "__token__"
_PORTS = {"http": 80, "https": 443}


def index_of(loaded: LoadedSpec) -> str | None:
    """The private index's URL, without credentials; None if there is none."""
    return loaded.spec.stages.deps.index or without_credentials(_from_variable()) or None


def install_variables(loaded: LoadedSpec) -> tuple[tuple[str, str], ...]:
    if (index := index_of(loaded)) is None:
        return ()
    parts = urlsplit(index)
    if account := _account(parts, not untrusted(loaded, "stages.deps.index")):
        user, password = (quote(os.fsencode(text), safe="") for text in account)
        index = parts._replace(netloc=f"{user}:{password}@{parts.netloc}").geturl()
    # This variable displaces the others that name extra indexes, so it takes theirs along.
    names = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL")
    others = next(filter(None, map(os.environ.get, names)), "")
    return (("UV_INDEX", f"{index} {others}".strip()),)


def require_own_index(loaded: LoadedSpec) -> None:
    """If the user has a login for some index, an untrusted spec may not name another."""
    own = (_origin(urlsplit(url)) for url in (_from_variable(), _from_user_layer()))
    index = loaded.spec.stages.deps.index
    logins = [name for name in _holding_logins(inherited()) if name.startswith(("UV_", "PIP_"))]
    if index and logins and _origin(urlsplit(index)) not in own:
        require_trust(loaded, "stages.deps.index")


def withheld(loaded: LoadedSpec) -> tuple[str, ...]:
    """A note, if the user has credentials that this repository's installs do not get."""
    names = _holding_logins(inherited())
    if _holding_logins(dict(install_variables(loaded))) and "UV_INDEX" not in names:
        names.append("your private index")
    if not names or trusts_code(loaded):
        return ()
    return (
        f"The repository is not trusted, so its installs get no credentials ({listed(names)}). "
        "If they need them, run `stress-stack trust` in it. In CI, pass --trust.",
    )


@contextmanager
def explaining_withheld(loaded: LoadedSpec) -> Iterator[None]:
    """Adds that note to a failed install, whose own message may only say that a
    package is unknown.
    """
    try:
        yield
    except BuildError as error:
        error.cure = "\n".join([error.cure, *withheld(loaded)]).strip()
        raise


def _holding_logins(variables: dict[str, str]) -> list[str]:
    public = without_logins(variables)
    return sorted(name for name, value in variables.items() if value and public.get(name) != value)


def _account(index: SplitResult, is_trusted: bool) -> tuple[str, str] | None:
    """The user's login for this index, if they meant it for this index.

    A repository chooses its dependencies, and their build scripts can read what installs get. So it
    must not also choose which of the user's logins that is: the user names the index too.
    """
    variable = urlsplit(_from_variable())
    # The variables belong to one index, even where the user names two.
    own = variable if variable.netloc else urlsplit(_from_user_layer())
    if _origin(own) == _origin(index):
        if own.username:
            return unquote(own.username), unquote(own.password or os.environ.get(_PASSWORD, ""))
        if password := os.environ.get(_PASSWORD):
            return os.environ.get(_USERNAME) or _TOKEN_USER, password
    login = _from_netrc(index)
    if _origin(index) in (_origin(own), _origin(urlsplit(_from_user_layer()))):
        return login
    if is_trusted and login:
        return login
    if is_trusted and not own.netloc and (password := os.environ.get(_PASSWORD)):
        return os.environ.get(_USERNAME) or _TOKEN_USER, password
    if login or (os.environ.get(_PASSWORD) and not own.netloc):
        raise SetupError(
            "Your credentials go only to an index that you name, and so far only the spec names "
            f"{index.geturl()}.",
            f"If they are meant for it, set {_URL} to that URL, or run `stress-stack trust`.",
        )
    return None


def _origin(url: SplitResult) -> tuple[str, str | None, str]:
    port = re.search(r":([0-9]+)$", url.netloc)
    return url.scheme, url.hostname, port[1] if port else str(_PORTS.get(url.scheme))


def _from_variable() -> str:
    url = os.environ.get(_URL, "").strip()
    if url and not re.fullmatch(Address.pattern, without_credentials(url)):
        raise SetupError(
            f"{_URL} is not an http or https URL.",
            f"Write it like https://packages.example.com/simple, with the password in {_PASSWORD}.",
        )
    return url


def _from_user_layer() -> str:
    path = layer_paths()["user"]
    if not path.is_file():
        return ""
    stages = file_layer("user", files.read(path)).values.get("stages")
    deps = stages.get("deps") if isinstance(stages, dict) else None
    return str(deps.get("index") or "") if isinstance(deps, dict) else ""


def _from_netrc(index: SplitResult) -> tuple[str, str] | None:
    """The login in `.netrc`. Its `default` entry is never used, since it belongs to no host."""
    path = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    try:
        hosts = {name.lower(): entry for name, entry in netrc.netrc(path).hosts.items()}
    except FileNotFoundError:
        return None
    except (netrc.NetrcParseError, UnicodeError):
        # The parser's own message quotes a word of the file, which may be a password.
        raise SetupError(
            f"{path} is malformed.", "Write each entry as: machine HOST login NAME password SECRET"
        ) from None
    hosts.pop("default", None)
    entry = hosts.get(index.netloc.lower()) or hosts.get(index.hostname or "")
    return (entry[0] or _TOKEN_USER, entry[2]) if entry and entry[2] else None
