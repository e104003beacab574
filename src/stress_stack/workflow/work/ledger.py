# FORWARD to stress_stack.workflow.work.runs
# ruff: noqa
# fmt: off
from stress_stack.workflow.work.runs import WorkRunStore as WorkRunStore  # FORWARD
from stress_stack.workflow.work.runs import read_run_file as read_run_file  # FORWARD
from stress_stack.workflow.work.runs import Ledger as Ledger  # FORWARD
