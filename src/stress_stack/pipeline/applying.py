# FORWARD to stress_stack.pipeline.apply
# ruff: noqa
# fmt: off
from stress_stack.pipeline.apply import StepCounts as StepCounts  # FORWARD
from stress_stack.pipeline.apply import Applied as Applied  # FORWARD
from stress_stack.pipeline.apply import apply as apply  # FORWARD
from stress_stack.pipeline.apply import _apply as _apply  # FORWARD
