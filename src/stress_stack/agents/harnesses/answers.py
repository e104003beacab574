# FORWARD to stress_stack.agents.harnesses.output
# ruff: noqa
# fmt: off
from stress_stack.agents.harnesses.output import HarnessOutput as HarnessOutput  # FORWARD
from stress_stack.agents.harnesses.output import read_harness_output as read_harness_output  # FORWARD
from stress_stack.agents.harnesses.output import read_outcome as read_outcome  # FORWARD
