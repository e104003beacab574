# FORWARD to stress_stack.spec.edit
# ruff: noqa
# fmt: off
from stress_stack.spec.edit import set_key as set_key  # FORWARD
from stress_stack.spec.edit import unset_key as unset_key  # FORWARD
