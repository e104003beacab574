# FORWARD to stress_stack.workflow.work.runs
# ruff: noqa
# fmt: off
from stress_stack.workflow.work.runs import WorkState as WorkState  # FORWARD
from stress_stack.workflow.work.runs import StepEvent as StepEvent  # FORWARD
from stress_stack.workflow.work.runs import WorkReview as WorkReview  # FORWARD
from stress_stack.workflow.work.runs import Proof as Proof  # FORWARD
from stress_stack.workflow.work.runs import Rejection as Rejection  # FORWARD
from stress_stack.workflow.work.runs import Handoff as Handoff  # FORWARD
from stress_stack.workflow.work.runs import WorkRun as WorkRun  # FORWARD
from stress_stack.workflow.work.runs import Run as Run  # FORWARD
from stress_stack.workflow.work.runs import State as State  # FORWARD
from stress_stack.workflow.work.runs import Review as Review  # FORWARD
