# FORWARD to stress_stack.tasks.leak_matcher
# ruff: noqa
# fmt: off
from stress_stack.tasks.leak_matcher import Answer as Answer  # FORWARD
