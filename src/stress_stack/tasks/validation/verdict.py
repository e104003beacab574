# FORWARD to stress_stack.tasks.verdict
# ruff: noqa
# fmt: off
from stress_stack.tasks.verdict import Gate as Gate  # FORWARD
from stress_stack.tasks.verdict import GateResult as GateResult  # FORWARD
from stress_stack.tasks.verdict import Sample as Sample  # FORWARD
from stress_stack.tasks.verdict import AsOf as AsOf  # FORWARD
from stress_stack.tasks.verdict import Strictness as Strictness  # FORWARD
