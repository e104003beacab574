# FORWARD to stress_stack.spec.edit
# ruff: noqa
# fmt: off
from stress_stack.spec.edit import SpecEdit as SpecEdit  # FORWARD
from stress_stack.spec.edit import edit_spec as edit_spec  # FORWARD
