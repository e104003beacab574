# FORWARD to stress_stack.workflow.merge_gate.checks
# ruff: noqa
# fmt: off
from stress_stack.workflow.merge_gate.checks import _READ_BY as _READ_BY  # FORWARD
from stress_stack.workflow.merge_gate.checks import _NOT_CODE as _NOT_CODE  # FORWARD
from stress_stack.workflow.merge_gate.checks import run_gate as run_gate  # FORWARD
from stress_stack.workflow.merge_gate.checks import _breaches as _breaches  # FORWARD
from stress_stack.workflow.merge_gate.checks import _left_to as _left_to  # FORWARD
from stress_stack.workflow.merge_gate.checks import _verify as _verify  # FORWARD
from stress_stack.workflow.merge_gate.checks import _unverified as _unverified  # FORWARD
from stress_stack.workflow.merge_gate.checks import _prove as _prove  # FORWARD
from stress_stack.workflow.merge_gate.checks import _notes as _notes  # FORWARD
