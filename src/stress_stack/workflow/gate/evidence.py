# FORWARD to stress_stack.workflow.merge_gate.evidence
# ruff: noqa
# fmt: off
from stress_stack.workflow.merge_gate.evidence import EvidenceSide as EvidenceSide  # FORWARD
from stress_stack.workflow.merge_gate.evidence import MOST_BYTES as MOST_BYTES  # FORWARD
from stress_stack.workflow.merge_gate.evidence import _SECONDS as _SECONDS  # FORWARD
from stress_stack.workflow.merge_gate.evidence import Evidence as Evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import record_evidence as record_evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import current_evidence as current_evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import lacking_evidence as lacking_evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import all_evidence as all_evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import clear_evidence as clear_evidence  # FORWARD
from stress_stack.workflow.merge_gate.evidence import _folder as _folder  # FORWARD
from stress_stack.workflow.merge_gate.evidence import _read as _read  # FORWARD
