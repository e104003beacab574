# FORWARD to stress_stack.spec.workflow_keys
# ruff: noqa
# fmt: off
from stress_stack.spec.workflow_keys import StepKind as StepKind  # FORWARD
from stress_stack.spec.workflow_keys import BuiltInPlaybook as BuiltInPlaybook  # FORWARD
from stress_stack.spec.workflow_keys import PUSH as PUSH  # FORWARD
from stress_stack.spec.workflow_keys import STOPS as STOPS  # FORWARD
from stress_stack.spec.workflow_keys import WorkStep as WorkStep  # FORWARD
from stress_stack.spec.workflow_keys import Playbook as Playbook  # FORWARD
from stress_stack.spec.workflow_keys import OvernightKeys as OvernightKeys  # FORWARD
from stress_stack.spec.workflow_keys import WorkKeys as WorkKeys  # FORWARD
from stress_stack.spec.workflow_keys import Work as Work  # FORWARD
