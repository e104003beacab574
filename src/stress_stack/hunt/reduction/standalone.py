# FORWARD to stress_stack.hunt.reduction.command
# ruff: noqa
# fmt: off
from stress_stack.hunt.reduction.command import ReductionOptions as ReductionOptions  # FORWARD
from stress_stack.hunt.reduction.command import CommandReduction as CommandReduction  # FORWARD
from stress_stack.hunt.reduction.command import reduce_to as reduce_to  # FORWARD
from stress_stack.hunt.reduction.command import size_of as size_of  # FORWARD
from stress_stack.hunt.reduction.command import Method as Method  # FORWARD
