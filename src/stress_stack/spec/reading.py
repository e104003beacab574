# FORWARD to stress_stack.spec.validation
# ruff: noqa
# fmt: off
from stress_stack.spec.validation import read_value as read_value  # FORWARD
