# FORWARD to stress_stack.hunt.reduction.command
# ruff: noqa
# fmt: off
from stress_stack.hunt.reduction.command import OriginalInput as OriginalInput  # FORWARD
from stress_stack.hunt.reduction.command import Original as Original  # FORWARD
