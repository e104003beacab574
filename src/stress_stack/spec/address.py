# FORWARD to stress_stack.spec.key_types
# ruff: noqa
# fmt: off
from stress_stack.spec.key_types import Address as Address  # FORWARD
