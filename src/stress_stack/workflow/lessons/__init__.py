"""The `lessons` commands. `agents/lessons.py` has the stored format, and what briefs read."""

# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.lessons.values import Entry as Entry  # FORWARD
from stress_stack.agents.dispatch.lessons.values import Lesson as Lesson  # FORWARD
from stress_stack.agents.dispatch.lessons.values import Proposal as Proposal  # FORWARD
from stress_stack.agents.dispatch.lessons.values import Scope as Scope  # FORWARD
from stress_stack.agents.dispatch.lessons.values import Status as Status  # FORWARD
from stress_stack.workflow.lessons.notebook import Notebook as Notebook  # FORWARD
