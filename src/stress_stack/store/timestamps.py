"""The time at which something happened, as records store it."""

from datetime import UTC, datetime
from typing import Literal


def now(precision: Literal["seconds", "milliseconds", "microseconds"] = "milliseconds") -> str:
    """The current time in UTC, in ISO 8601. Such strings sort in the order of time."""
    return datetime.now(UTC).isoformat(timespec=precision)
