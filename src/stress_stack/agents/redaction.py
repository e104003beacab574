"""Keeping secrets out of whatever a run writes down."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from stress_stack.agents.models.keys import all_keys

_MASK = b"[redacted]"
_SECRET_NAME = re.compile(r"(^|_)(API_?KEY|ACCESS_KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
# Only a long value with a digit counts. Masking POSTGRES_PASSWORD=postgres would remove a word that
# a brief needs.
_RANDOM = re.compile(r"(?=.*[0-9])\S{16,}")
# Anything shorter is a placeholder such as "none", and hiding it would garble ordinary text.
_SHORTEST = 8


@dataclass(frozen=True)
class Redactor:
    secrets: tuple[bytes, ...] = field(repr=False)

    @classmethod
    def of(cls, *secrets: str) -> "Redactor":
        kept = {os.fsencode(secret) for secret in secrets if len(secret) >= _SHORTEST}
        return cls(tuple(sorted(kept, key=len, reverse=True)))

    @classmethod
    def of_user(cls, variables: Iterable[str] = ()) -> "Redactor":
        """Masks the model key, the values of `variables`, and any value that looks secret."""
        named = (os.environ.get(name, "").strip() for name in variables)
        guessed = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
        keys = (key.secret for key in all_keys())
        return cls.of(*named, *filter(_RANDOM.fullmatch, guessed), *keys)

    def clean(self, content: bytes) -> bytes:
        for secret in self.secrets:
            content = content.replace(secret, _MASK)
        return content

    def text(self, text: str) -> str:
        return self.clean(text.encode(errors="replace")).decode(errors="replace")

    def stream(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """Holds back the end of a chunk only while it could be the start of a secret."""
        held = b""
        for chunk in chunks:
            content = self.clean(held + chunk)
            cut = len(content) - max((_overlap(content, s) for s in self.secrets), default=0)
            held = content[cut:]
            yield content[:cut]
        yield held


def _overlap(content: bytes, secret: bytes) -> int:
    sizes = range(len(secret) - 1, 0, -1)
    return next((size for size in sizes if content.endswith(secret[:size])), 0)
