# FORWARD to stress_stack.workflow.caller
# ruff: noqa
# fmt: off
from stress_stack.workflow.caller import Say as Say  # FORWARD
from stress_stack.workflow.caller import silent as silent  # FORWARD
