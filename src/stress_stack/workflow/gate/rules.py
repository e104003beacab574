# FORWARD to stress_stack.workflow.merge_gate.rules
# ruff: noqa
# fmt: off
from stress_stack.workflow.merge_gate.rules import VERIFY as VERIFY  # FORWARD
from stress_stack.workflow.merge_gate.rules import _STRICTNESS as _STRICTNESS  # FORWARD
from stress_stack.workflow.merge_gate.rules import NoGateError as NoGateError  # FORWARD
from stress_stack.workflow.merge_gate.rules import load_even_if_broken as load_even_if_broken  # FORWARD
from stress_stack.workflow.merge_gate.rules import base_spec as base_spec  # FORWARD
from stress_stack.workflow.merge_gate.rules import other_rules as other_rules  # FORWARD
from stress_stack.workflow.merge_gate.rules import find_rules as find_rules  # FORWARD
from stress_stack.workflow.merge_gate.rules import require_rules as require_rules  # FORWARD
from stress_stack.workflow.merge_gate.rules import lacks_verify as lacks_verify  # FORWARD
from stress_stack.workflow.merge_gate.rules import verify_hint as verify_hint  # FORWARD
from stress_stack.workflow.merge_gate.rules import require_trusted as require_trusted  # FORWARD
from stress_stack.workflow.merge_gate.rules import require_work_trusted as require_work_trusted  # FORWARD
from stress_stack.workflow.merge_gate.rules import shared_claim as shared_claim  # FORWARD
from stress_stack.workflow.merge_gate.rules import base_claim as base_claim  # FORWARD
from stress_stack.workflow.merge_gate.rules import loosenings as loosenings  # FORWARD
from stress_stack.workflow.merge_gate.rules import _spec_at as _spec_at  # FORWARD
from stress_stack.workflow.merge_gate.rules import _has_gate as _has_gate  # FORWARD
from stress_stack.workflow.merge_gate.rules import _with_gate as _with_gate  # FORWARD
