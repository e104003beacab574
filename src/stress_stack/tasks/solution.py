# FORWARD to stress_stack.runners.verdict
# ruff: noqa
# fmt: off
from stress_stack.runners.verdict import MOST_PATCH_BYTES as MOST_PATCH_BYTES  # FORWARD
