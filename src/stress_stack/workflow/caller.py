"""Whoever runs a workflow command: how they are told of progress, and whether they are a person."""

import os
from collections.abc import Callable

from stress_stack.agents.processes import dispatch_depth
from stress_stack.domain.errors import InputError

type Say = Callable[[str], None]
WORK_VARIABLE = "STRESS_STACK_WORK"
"""This variable is set for every command that a `work` step runs."""


def silent(text: str) -> None:
    """A `Say` that discards progress."""


def require_person() -> None:
    """Refuses a decision, such as an approval or a merge, to anything that stress-stack started.

    This prevents a slip. It does not stop an agent with a shell, which can unset the variables.
    """
    if dispatch_depth() or os.environ.get(WORK_VARIABLE):
        raise InputError(
            "An agent or a command that stress-stack started can't decide this.",
            "Leave it to the user, and name it in your report.",
        )
