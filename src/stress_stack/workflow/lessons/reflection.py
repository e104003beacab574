# FORWARD to stress_stack.workflow.lessons.reflect
# ruff: noqa
# fmt: off
from stress_stack.workflow.lessons.reflect import Reflection as Reflection  # FORWARD
from stress_stack.workflow.lessons.reflect import reflect as reflect  # FORWARD
from stress_stack.workflow.lessons.reflect import reflect_on_ended_session as reflect_on_ended_session  # FORWARD
