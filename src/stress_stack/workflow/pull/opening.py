# FORWARD to stress_stack.workflow.pull_requests.actions
# ruff: noqa
# fmt: off
from stress_stack.workflow.pull_requests.actions import pr_verdict as pr_verdict  # FORWARD
from stress_stack.workflow.pull_requests.actions import open_pull as open_pull  # FORWARD
