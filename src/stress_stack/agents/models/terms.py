"""The terms on which the proxy lends a model. They bind every harness alike."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Terms:
    max_turns: int | None = None
    """The most calls that are answered."""
    max_tokens: int | None = None
    """The most tokens in one reply."""
    max_total_tokens: int | None = None
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """They are set in each request, over whatever the agent asked for."""
