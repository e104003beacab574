"""Sending a brief to a role. `dispatcher.py` is the entry point."""

# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.handoff import record as record  # FORWARD
from stress_stack.agents.dispatch.order import Order as Order  # FORWARD
from stress_stack.agents.dispatch.planning import Preview as Preview  # FORWARD
from stress_stack.agents.dispatch.planning import preview as preview  # FORWARD
from stress_stack.agents.dispatch.results import Run as Run  # FORWARD
from stress_stack.agents.dispatch.results import Status as Status  # FORWARD
from stress_stack.agents.dispatch.running import dispatch as dispatch  # FORWARD
