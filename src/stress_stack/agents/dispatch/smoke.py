# FORWARD to stress_stack.agents.dispatch.dispatcher
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.dispatcher import smoke_test as smoke_test  # FORWARD
from stress_stack.agents.dispatch.dispatcher import smoke as smoke  # FORWARD
