"""An input of a hunt, and the way in which it failed."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class InputFailureKind(StrEnum):
    EXCEPTION = "exception"
    SIGNAL = "signal"
    STATUS = "status"
    SANITIZER = "sanitizer"
    HANG = "hang"
    LIMIT = "limit"  # It used up the sandbox's memory, processes or room for output.
    PATTERN = "pattern"
    REFUSED = "refused"
    DIFFERENCE = "difference"
    GENERATOR = "generator"  # The generator made no input.


@dataclass(frozen=True)
class HuntInput:
    """One input. Unless it is a folder, it has one file."""

    files: Mapping[str, bytes]
    is_folder: bool = False
    valid: bool = True
    """Whether it is known to be in the target's language, so that a refusal is a bug."""

    @property
    def size(self) -> int:
        return sum(map(len, self.files.values()))

    @property
    def text(self) -> str:
        # `decode` would drop a byte-order mark, which here may be the very cause of a failure.
        return "\n".join(data.decode(errors="replace") for _, data in sorted(self.files.items()))


@dataclass(frozen=True)
class InputFailure:
    kind: InputFailureKind
    what: str
    """The exception's type, the signal's name or the like. It holds nothing of the input."""
    site: tuple[str, ...] = ()
    """Its top frames, or else its message. If empty, only the reduced input shows the cause."""
    hint: str = ""
    """A weaker clue than `site`, such as the looping function. Reducing may change it."""
    title: str = ""
    report: str = ""

    @property
    def signature(self) -> str:
        """Identifies the failure: a reduced input must fail with the same signature."""
        return short_hash(self.kind, self.what, *self.site)


def files_to_json(files: Mapping[str, bytes]) -> dict[str, str]:
    """Each byte becomes the Latin-1 character of its value, in state.json and for the sandbox."""
    return {name: content.decode("latin-1") for name, content in files.items()}


def files_from_json(files: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode("latin-1") for name, text in files.items()}


def short_hash(*parts: str) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
