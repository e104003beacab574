"""The mistakes in a spec: one wrong value, and the error that lists all that were found."""

from collections.abc import Sequence

from stress_stack.domain.errors import SpecError

_MAX_SHOWN = 20


class ValueProblem(ValueError):
    """A value is wrong, as a whole or at `offset` in its text.

    The message is worded to follow the key's name, which whoever catches it puts in front.
    """

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offset = offset


def refuse(problems: Sequence[str]) -> SpecError:
    lines = list(problems[:_MAX_SHOWN])
    if len(problems) > _MAX_SHOWN:
        lines.append(f"... and {len(problems) - _MAX_SHOWN} more.")
    return SpecError("\n".join(lines))
