# FORWARD to stress_stack.agents.dispatch.routing
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.routing import chosen_route as chosen_route  # FORWARD
from stress_stack.agents.dispatch.checkout import from_here as from_here  # FORWARD
