"""What a call costs: as the service says, by the model's price, or as an estimate."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from stress_stack.agents.models.budget import Usage
from stress_stack.spec.agent_keys import PriceKeys

BYTES_PER_TOKEN = 4
_MILLION = 1_000_000
_OUTPUT_FACTOR = 5
"""How much more a token of the reply usually costs than one of the prompt."""


@dataclass(frozen=True)
class Price:
    """In dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def of(cls, keys: PriceKeys) -> "Price":
        read = keys.input * 0.1 if keys.cache_read is None else keys.cache_read
        written = keys.input * 1.25 if keys.cache_write is None else keys.cache_write
        return cls(keys.input, keys.output, read, written)

    def cost(self, usage: Usage) -> float:
        read, written = usage.cached_tokens, usage.cache_write_tokens
        prompt = max(0, usage.prompt_tokens - read - written) * self.input
        prompt += read * self.cache_read + written * self.cache_write
        return (prompt + usage.completion_tokens * self.output) / _MILLION


FRONTIER_PRICE = Price.of(PriceKeys(input=5, output=25))
"""It stands in for a price that nobody has named, so that a spending cap holds even then."""


def named_cost(usage: Mapping[str, Any]) -> Usage:
    """One call, at the cost in a response's `usage`."""
    cost, parts = _amount(usage.get("cost")), usage.get("cost_details")
    if usage.get("is_byok") and isinstance(parts, dict):
        # With the user's own provider key, `cost` is only OpenRouter's fee.
        cost = (cost or 0) + (_amount(parts.get("upstream_inference_cost")) or 0)
    return Usage(calls=1, cost=cost or 0.0, unpriced=int(cost is None))


class Pricer:
    """Puts a cost on the calls to one service. It is safe to share between threads."""

    def __init__(self, price: Price | None, is_billed: bool) -> None:
        """A service that takes no key is not `is_billed`: it has no account to charge."""
        self._price = price
        self._is_billed = is_billed
        self._seen: dict[str, float | None] = {}

    def answered(self, model: str, usage: Usage | None, sent: int, received: int) -> Usage:
        """Where the service counts no tokens, the bytes that were sent and received stand in."""
        usage = usage or Usage(calls=1, unpriced=1)
        if not usage.unpriced:
            if tokens := usage.prompt_tokens + _OUTPUT_FACTOR * usage.completion_tokens:
                self._seen[model] = max(usage.cost / tokens, self._seen.get(model) or 0)
            return usage
        self._seen.setdefault(model, None)
        if not usage.tokens:
            prompt, reply = (math.ceil(size / BYTES_PER_TOKEN) for size in (sent, received))
            usage = replace(usage, prompt_tokens=prompt, completion_tokens=reply)
        if self._price:
            return replace(usage, cost=self._price.cost(usage), unpriced=0)
        return replace(usage, assumed=FRONTIER_PRICE.cost(usage) if self._is_billed else 0)

    def unanswered(self, model: str, sent: int, reply_limit: int) -> Usage:
        """A service bills such a call and never reports it. Its reply may have run to the limit."""
        most = Usage(prompt_tokens=sent // BYTES_PER_TOKEN, completion_tokens=reply_limit)
        if (seen := self._seen.get(model)) is not None:
            cost = seen * (most.prompt_tokens + _OUTPUT_FACTOR * reply_limit)
        elif self._price:
            cost = self._price.cost(most)
        else:
            cost = FRONTIER_PRICE.cost(most) if self._is_billed else 0
            if model in self._seen or not self._is_billed:
                return Usage(calls=1, unpriced=1, assumed=cost)
        return Usage(calls=1, cost=cost, estimated=cost)


def _amount(value: object) -> float | None:
    try:
        number = float(value) if isinstance(value, int | float | str) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if 0 <= number < math.inf else None
