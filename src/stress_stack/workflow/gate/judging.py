# FORWARD to stress_stack.workflow.gate.checks
# ruff: noqa
# fmt: off
from stress_stack.workflow.gate.checks import run_gate as run_gate  # FORWARD
