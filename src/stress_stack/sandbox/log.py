"""A log of bounded size, without secrets."""

import re

from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.logs import excerpt
from stress_stack.domain.text import decode
from stress_stack.sandbox.install_credentials import redact

_LAST_LINES = 30
_TRANSIENT = re.compile(
    r"Request failed after|error sending request|HTTP status server error|401 Unauthorized"
    r"|429 Too Many|No space left on device|network timeout|Temporary failure resolving"
    r"|Max retries exceeded|connection broken by"
    r"|dial tcp|i/o timeout|TLS handshake timeout|connection reset by peer|reading \S+: 5\d\d "
)


class Log:
    def __init__(self, size: int, secrets: tuple[bytes, ...] = ()) -> None:
        self.written = 0
        self._size = size
        self._secrets = secrets
        # Each end keeps a margin, so that a secret which straddles a cut is still recognised.
        self._kept = size + max(map(len, secrets), default=0)
        self._head = bytearray()
        self._tail = bytearray()

    def write(self, chunk: bytes) -> None:
        self.written += len(chunk)
        self._head += chunk[: self._kept - len(self._head)]
        self._tail += chunk
        del self._tail[: max(0, len(self._tail) - self._kept)]

    def content(self) -> bytes:
        head = redact(bytes(self._head), self._secrets)
        if self.written <= self._size:
            return head
        tail = redact(bytes(self._tail), self._secrets)
        half = self._size // 2
        gap = b"\n[... %d bytes left out ...]\n" % (self.written - 2 * half)
        return head[:half] + gap + tail[len(tail) - half :]

    def last_lines(self) -> str:
        return excerpt(decode(self.content()), _LAST_LINES)


def build_failure(how: str, log: Log) -> BuildError:
    # An earlier error of the network may have been overcome by a retry.
    end = log.last_lines().rpartition("\n…\n")[2]
    kind = DownloadError if is_transient(end) else BuildError
    return kind(f"The environment could not be built: its installer {how}.", log.last_lines())


def is_transient(log: str) -> bool:
    """Whether an installer blames the network or the disk, and not what it was to install."""
    return bool(_TRANSIENT.search(log))
