# FORWARD to stress_stack.tasks.validate_stage
# ruff: noqa
# fmt: off
from stress_stack.tasks.validate_stage import Validated as Validated  # FORWARD
from stress_stack.tasks.validate_stage import ValidateCandidates as ValidateCandidates  # FORWARD
