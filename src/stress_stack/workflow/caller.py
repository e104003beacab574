"""How long work tells its caller what it is doing."""

import os
from collections.abc import Callable

from stress_stack.agents.processes import dispatch_depth
from stress_stack.domain.errors import InputError

type Say = Callable[[str], None]
WORK_VARIABLE = "STRESS_STACK_WORK"
"""Set for the commands of a run's steps."""


def silent(text: str) -> None:
    """For a caller that does not listen."""


def require_person() -> None:
    """It prevents a slip, and is no barrier to an agent with a shell."""
    if dispatch_depth() or os.environ.get(WORK_VARIABLE):
        raise InputError(
            "An agent or a command that stress-stack started can't decide this.",
            "Leave it to the user, and name it in your report.",
        )
