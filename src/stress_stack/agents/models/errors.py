"""Why a model gave no answer. A stage that can do without one catches ModelError."""

from stress_stack.domain.errors import StressStackError


class ModelError(StressStackError):
    """There is no usable reply to this request."""


class UnavailableError(ModelError):
    """No other request would fare better: no key, no credit, or a service that stays down."""


class NoKeyError(UnavailableError):
    """No key is set."""


class BudgetError(UnavailableError):
    """The spending cap is reached."""


class LateError(UnavailableError):
    """The time ran out."""


class RefusedError(ModelError):
    """The service rejects this request as it stands."""


class DeclinedError(RefusedError):
    """The model's doing: it overflowed its context, refused, or made a malformed tool call."""


class CutShortError(ModelError):
    """The reply reached its limit of tokens."""
