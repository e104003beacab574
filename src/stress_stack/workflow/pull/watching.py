# FORWARD to stress_stack.workflow.pull_requests.actions
# ruff: noqa
# fmt: off
from stress_stack.workflow.pull_requests.actions import NotReadyError as NotReadyError  # FORWARD
from stress_stack.workflow.pull_requests.actions import merge_pull as merge_pull  # FORWARD
from stress_stack.workflow.pull_requests.actions import comment_on as comment_on  # FORWARD
from stress_stack.workflow.pull.state import pull_state as pull_state  # FORWARD
