"""What a call that gave no answer may have cost. A service bills it, and never tells us."""

from collections.abc import Mapping

from stress_stack.agents.models.budget import Usage

_BYTES_PER_TOKEN = 4
_OUTPUT_FACTOR = 5
"""How much more a token of the reply usually costs than one of the prompt."""
_DEAR = 5 / 1_000_000
"""Dollars for a token of the prompt, at a frontier model's price."""


class Prices:
    """Learnt from the calls that were answered. Safe to share between threads."""

    def __init__(self, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._known: dict[str, float | None] = {}

    def learn(self, body: Mapping[str, object], usage: Usage) -> None:
        model = str(body.get("model"))
        if usage.unpriced:
            self._known.setdefault(model, None)
        elif tokens := usage.prompt_tokens + _OUTPUT_FACTOR * usage.completion_tokens:
            self._known[model] = max(usage.cost / tokens, self._known.get(model) or 0)

    def estimate(self, body: Mapping[str, object], size: int) -> Usage:
        """As if the reply had run to its limit. `size` is the request's, in bytes."""
        price = self._known.get(str(body.get("model")), _DEAR)
        if price is None:
            return Usage(calls=1, unpriced=1)
        asked = body.get("max_completion_tokens") or body.get("max_tokens")
        limit = min(asked, self._max_tokens) if isinstance(asked, int) and asked > 0 else None
        cost = price * (size / _BYTES_PER_TOKEN + _OUTPUT_FACTOR * (limit or self._max_tokens))
        return Usage(calls=1, cost=cost, estimated=cost)
