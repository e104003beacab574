# FORWARD to stress_stack.workflow.overnight.run
# ruff: noqa
# fmt: off
from stress_stack.workflow.overnight.run import QueueResult as QueueResult  # FORWARD
from stress_stack.workflow.overnight.run import OvernightRun as OvernightRun  # FORWARD
from stress_stack.workflow.overnight.run import Night as Night  # FORWARD
