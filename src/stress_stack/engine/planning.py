# FORWARD to stress_stack.engine.planner
# ruff: noqa
# fmt: off
from stress_stack.engine.planner import _MOST_REASONS as _MOST_REASONS  # FORWARD
from stress_stack.engine.planner import Action as Action  # FORWARD
from stress_stack.engine.planner import PlannedStep as PlannedStep  # FORWARD
from stress_stack.engine.planner import Decision as Decision  # FORWARD
from stress_stack.engine.planner import Planner as Planner  # FORWARD
from stress_stack.engine.planner import in_order as in_order  # FORWARD
