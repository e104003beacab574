# FORWARD to stress_stack.agents.dispatch.routing
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.routing import DispatchOrder as DispatchOrder  # FORWARD
from stress_stack.agents.dispatch.routing import Order as Order  # FORWARD
