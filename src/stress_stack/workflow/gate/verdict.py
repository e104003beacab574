# FORWARD to stress_stack.workflow.merge_gate.verdict
# ruff: noqa
# fmt: off
from stress_stack.workflow.merge_gate.verdict import FailureKind as FailureKind  # FORWARD
from stress_stack.workflow.merge_gate.verdict import MergeFailure as MergeFailure  # FORWARD
from stress_stack.workflow.merge_gate.verdict import NewTests as NewTests  # FORWARD
from stress_stack.workflow.merge_gate.verdict import MergeVerdict as MergeVerdict  # FORWARD
from stress_stack.workflow.merge_gate.verdict import gate_folder as gate_folder  # FORWARD
from stress_stack.workflow.merge_gate.verdict import save_verdict as save_verdict  # FORWARD
from stress_stack.workflow.merge_gate.verdict import current_verdict as current_verdict  # FORWARD
