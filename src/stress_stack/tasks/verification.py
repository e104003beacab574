# FORWARD to stress_stack.tasks.verify
# ruff: noqa
# fmt: off
from stress_stack.tasks.verify import verify as verify  # FORWARD
