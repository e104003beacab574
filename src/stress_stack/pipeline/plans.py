# FORWARD to stress_stack.pipeline.plan
# ruff: noqa
# fmt: off
from stress_stack.pipeline.plan import _MOST_CHANGES as _MOST_CHANGES  # FORWARD
from stress_stack.pipeline.plan import Plan as Plan  # FORWARD
from stress_stack.pipeline.plan import _SavedPlan as _SavedPlan  # FORWARD
from stress_stack.pipeline.plan import plan as plan  # FORWARD
from stress_stack.pipeline.plan import _plan_one as _plan_one  # FORWARD
from stress_stack.pipeline.plan import cause_of as cause_of  # FORWARD
from stress_stack.pipeline.plan import _plan_each as _plan_each  # FORWARD
from stress_stack.pipeline.plan import load_plan as load_plan  # FORWARD
from stress_stack.pipeline.plan import _is_saved_plan as _is_saved_plan  # FORWARD
from stress_stack.pipeline.plan import _premises as _premises  # FORWARD
