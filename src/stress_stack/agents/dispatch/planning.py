# FORWARD to stress_stack.agents.dispatch.plan
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.plan import DispatchPlan as DispatchPlan  # FORWARD
from stress_stack.agents.dispatch.plan import plan_dispatch as plan_dispatch  # FORWARD
from stress_stack.agents.dispatch.plan import Preview as Preview  # FORWARD
from stress_stack.agents.dispatch.plan import preview as preview  # FORWARD
