"""The merge gate, which judges a change by the rules of the branch that it is meant for."""

# ruff: noqa
# fmt: off
from stress_stack.workflow.gate.evidence import current_evidence as current_evidence  # FORWARD
from stress_stack.workflow.gate.evidence import record_evidence as record_evidence  # FORWARD
from stress_stack.workflow.gate.judging import run_gate as run_gate  # FORWARD
from stress_stack.workflow.gate.verdict import current_verdict as current_verdict  # FORWARD
