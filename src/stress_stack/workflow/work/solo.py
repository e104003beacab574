# FORWARD to stress_stack.workflow.work.controls
# ruff: noqa
# fmt: off
from stress_stack.workflow.work.controls import review_alone as review_alone  # FORWARD
