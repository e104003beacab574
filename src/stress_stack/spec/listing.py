# FORWARD to stress_stack.spec.targets
# ruff: noqa
# fmt: off
from stress_stack.spec.targets import targets_of as targets_of  # FORWARD
from stress_stack.spec.targets import require_one as require_one  # FORWARD
