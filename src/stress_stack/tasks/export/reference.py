# FORWARD to stress_stack.tasks.export.swebench
# ruff: noqa
# fmt: off
from stress_stack.tasks.export.swebench import split_reference as split_reference  # FORWARD
