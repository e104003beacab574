# FORWARD to stress_stack.agents.dispatch.dispatcher
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.dispatcher import dispatch as dispatch  # FORWARD
