"""What model calls have used so far, and the spending cap."""

import threading
from dataclasses import astuple, dataclass

from stress_stack.agents.models.errors import BudgetError, ModelTimeoutError


@dataclass(frozen=True)
class Usage:
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: float = 0.0
    """In dollars."""
    unpriced: int = 0
    """Calls for which neither the service nor the spec named a cost."""
    estimated: float = 0.0
    """The part of `cost` that is our estimate, for calls that gave no answer."""
    lost_seconds: float = 0.0
    """Spent on tries that failed, and on waiting to try again."""
    cached_tokens: int = 0
    """Those of `prompt_tokens` that were read from the service's prompt cache."""
    cache_write_tokens: int = 0
    """Those that were written to it."""
    assumed: float = 0.0
    """The dollars that a cap counts for the unpriced calls. They are no part of `cost`."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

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
        if self.cap is not None and round(self.spent.cost + self.spent.assumed, 9) >= self.cap:
            spent = f"${self.spent.cost:.4f} is spent"
            cure = f"Raise {self._key}. A repository's spec can do that only once it is trusted."
            if self.spent.estimated:
                spent += f", with an estimated ${self.spent.estimated:.4f} for unanswered calls"
            if self.spent.assumed:
                spent += f", and ${self.spent.assumed:.4f} is assumed for calls of no known cost"
                cure += " Or give the model its `price`, which is 0 if it is free."
            raise BudgetError(f"The spending cap of ${self.cap:g} is reached: {spent}.", cure)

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
