"""The user's key for the model service. It lives in a variable, or in a file only they can read."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from stress_stack.agents.models.errors import NoKeyError, UnavailableError
from stress_stack.domain.errors import InputError, SetupError
from stress_stack.spec.loader import config_folder
from stress_stack.store.git import git_line
from stress_stack.store.records import (
    DamagedRecordError,
    NewerFormatError,
    read_record,
    write_record,
)
from stress_stack.store.store import ignore_in_git

KEY_VARIABLE = "OPENROUTER_API_KEY"
_SHAPE = r"[!-~]{1,4096}"


@dataclass(frozen=True)
class ApiKey:
    secret: str = field(repr=False)
    source: str


@dataclass(frozen=True)
class _KeyFile:
    api_key: str = field(repr=False)


def key_file() -> Path:
    return config_folder() / "private" / "credentials.json"


def find_key() -> ApiKey | None:
    keys = all_keys()
    if not keys and key_file().exists():
        raise _why_unusable(key_file())
    return _well_formed(keys[0]) if keys else None


def key_in(variable: str | None, service: str) -> ApiKey:
    """The key of one of the spec's services, which is empty if that names no variable."""
    if variable is None:
        return ApiKey("", "")
    secret = _tidy(os.environ.get(variable, ""))
    if not secret:
        # What has lower case and digits may be the key itself, pasted in place of its variable.
        is_name = variable.isupper() or not re.search(r"\d", variable)
        cure = f"Set {variable}." if is_name else "Set the variable that its `key` names."
        raise NoKeyError(f"There is no key for the service {service}.", cure)
    return _well_formed(ApiKey(secret, variable))


def all_keys() -> tuple[ApiKey, ...]:
    """The keys from the environment and from the key file. The first is the one in use."""
    found = (
        ApiKey(_tidy(os.environ.get(KEY_VARIABLE, "")), KEY_VARIABLE),
        ApiKey(_stored(), str(key_file())),
    )
    return tuple(key for key in found if key.secret)


def is_configured() -> bool:
    """Whether the user gave this tool a key. One in the environment may be meant for another."""
    return bool(_stored())


def store_key(typed: str) -> Path:
    secret = _tidy(typed)
    if not re.fullmatch(_SHAPE, secret):
        problem = "holds a space or another character that no key has" if secret else "is empty"
        raise InputError(f"The key {problem}.", "Give just the key, on one line.")
    path = key_file()
    _check_outside_projects(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.parent.chmod(0o700)
    # Many people keep their home or its .config in git.
    ignore_in_git(path.parent)
    write_record(path, _KeyFile(secret), mode=0o600)
    return path


def forget_key() -> bool:
    was_stored = key_file().exists()
    key_file().unlink(missing_ok=True)
    return was_stored


def _well_formed(key: ApiKey) -> ApiKey:
    if not re.fullmatch(_SHAPE, key.secret):
        raise UnavailableError(
            f"The key in {key.source} holds a character that no key has.", "Set it again."
        )
    return key


def _tidy(typed: str) -> str:
    """Removes what surrounds a key that was pasted from a .env file or saved by an editor."""
    text = typed.lstrip("\ufeff").strip().removeprefix("export ").removeprefix(f"{KEY_VARIABLE}=")
    return text[1:-1] if re.fullmatch(r"""(["']).*\1""", text) else text


def _stored() -> str:
    """Empty if the file can't be used. Only `find_key` says why, as most commands need no key."""
    try:
        stored = read_record(key_file(), _KeyFile)
    except (OSError, DamagedRecordError, NewerFormatError):
        return ""
    return stored.api_key if stored else ""


def _why_unusable(path: Path) -> UnavailableError:
    try:
        with suppress(OSError, DamagedRecordError):
            read_record(path, _KeyFile)
    except NewerFormatError as error:
        return UnavailableError(error.cause, error.cure)
    cause = f"{path} is damaged or unreadable."
    return UnavailableError(cause, "Run `stress-stack configure` again.")


def _check_outside_projects(path: Path) -> None:
    existing = next(folder for folder in path.resolve().parents if folder.is_dir())
    root = git_line(existing, "rev-parse", "--show-toplevel")
    own = (Path("~").expanduser(), config_folder().parent)
    if root and Path(root) not in (folder.resolve() for folder in own):
        raise SetupError(
            f"{path} would lie inside the repository {root}.",
            f"Point XDG_CONFIG_HOME elsewhere, or set {KEY_VARIABLE} instead.",
        )
