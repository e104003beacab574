# FORWARD to stress_stack.workflow.pull_requests.status
# ruff: noqa
# fmt: off
from stress_stack.workflow.pull_requests.status import CheckState as CheckState  # FORWARD
from stress_stack.workflow.pull_requests.status import PullCheck as PullCheck  # FORWARD
from stress_stack.workflow.pull_requests.status import PullReview as PullReview  # FORWARD
from stress_stack.workflow.pull_requests.status import PullComment as PullComment  # FORWARD
from stress_stack.workflow.pull_requests.status import PullState as PullState  # FORWARD
from stress_stack.workflow.pull_requests.status import read_state as read_state  # FORWARD
from stress_stack.workflow.pull_requests.status import read_comments as read_comments  # FORWARD
from stress_stack.workflow.pull_requests.status import pull_state as pull_state  # FORWARD
