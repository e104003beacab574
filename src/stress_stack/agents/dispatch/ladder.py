# FORWARD to stress_stack.agents.routes
# ruff: noqa
# fmt: off
from stress_stack.agents.routes import ladder as ladder  # FORWARD
from stress_stack.agents.routes import ladder_routes as ladder_routes  # FORWARD
from stress_stack.agents.routes import stronger_routes as stronger_routes  # FORWARD
from stress_stack.agents.routes import can_replace as can_replace  # FORWARD
