"""What model calls cost: the usage so far, the spending cap, and estimates for lost calls."""

import threading
from collections.abc import Mapping
from dataclasses import astuple, dataclass

from stress_stack.agents.models.errors import BudgetError, ModelTimeoutError

_BYTES_PER_TOKEN = 4
_OUTPUT_FACTOR = 5
"""How much more a token of the reply usually costs than one of the prompt."""
_DEFAULT_PRICE = 5 / 1_000_000
"""Dollars for a token of the prompt, at a frontier model's price."""


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    """In dollars."""
    unpriced: int = 0
    """Calls for which the service named no cost. No cap can count those."""
    estimated: float = 0.0
    """The part of `cost` that is our estimate, for calls that gave no answer."""
    lost_seconds: float = 0.0
    """Spent on tries that failed, and on waiting to try again."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


class Budget:
    """A spending cap that is safe to share between threads.

    A call's cost is known only afterwards, so the calls that are in flight when the cap is reached
    take the total past it.
    """

    def __init__(
        self, cap: float | None, key: str = "models.max_cost", parent: "Budget | None" = None
    ) -> None:
        """`key` is the spec's name for the cap. What is spent here is spent in `parent` too."""
        self.cap = cap
        self.spent = Usage()
        self._key = key
        self._parent = parent
        self._lock = threading.RLock()
        self._in_flight: dict[object, Usage] = {}
        self._is_closed = False

    def check(self) -> None:
        if self._parent:
            self._parent.check()
        if self._is_closed:
            raise ModelTimeoutError("Nobody is waiting for the model's answer any more.")
        if self.cap is not None and round(self.spent.cost, 9) >= self.cap:
            spent = f"${self.spent.cost:.4f} is spent"
            if self.spent.estimated:
                spent += f", with an estimated ${self.spent.estimated:.4f} for unanswered calls"
            raise BudgetError(
                f"The spending cap of ${self.cap:g} is reached: {spent}.",
                f"Raise {self._key}. A repository's spec can do that only once it is trusted.",
            )

    def add(self, usage: Usage) -> None:
        with self._lock:
            self.spent += usage
        if self._parent:
            self._parent.add(usage)

    def begin(self, estimate: Usage) -> object:
        """Admits a call, and returns the handle to pass to `end`.

        An abandoned call costs `estimate`.
        """
        with self._lock:
            self.check()
            call = object()
            self._in_flight[call] = estimate
            return call

    def end(self, call: object, usage: Usage) -> None:
        with self._lock:
            if self._in_flight.pop(call, None) is not None:
                self.add(usage)

    def close(self) -> None:
        """No call starts after this."""
        self._is_closed = True

    def abandon(self) -> None:
        """Charge for the calls in flight now, since nobody will read what they cost."""
        with self._lock:
            self.close()
            for call, estimate in list(self._in_flight.items()):
                self.end(call, estimate)


class PriceEstimator:
    """Estimates the cost of a call that gave no answer, which a service bills but never reports.

    It learns prices from the calls that were answered. It is safe to share between threads.
    """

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
        """Assumes that the reply ran to its token limit. `size` is the request's size in bytes."""
        price = self._known.get(str(body.get("model")), _DEFAULT_PRICE)
        if price is None:
            return Usage(calls=1, unpriced=1)
        asked = body.get("max_completion_tokens") or body.get("max_tokens")
        limit = min(asked, self._max_tokens) if isinstance(asked, int) and asked > 0 else None
        cost = price * (size / _BYTES_PER_TOKEN + _OUTPUT_FACTOR * (limit or self._max_tokens))
        return Usage(calls=1, cost=cost, estimated=cost)
