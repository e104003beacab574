"""A branch's pull request on GitHub."""

# ruff: noqa
# fmt: off
from stress_stack.workflow.pull.media import attach_media as attach_media  # FORWARD
from stress_stack.workflow.pull.opening import open_pull as open_pull  # FORWARD
from stress_stack.workflow.pull.opening import pr_verdict as pr_verdict  # FORWARD
from stress_stack.workflow.pull.state import PullState as PullState  # FORWARD
from stress_stack.workflow.pull.watching import NotReadyError as NotReadyError  # FORWARD
from stress_stack.workflow.pull.watching import comment_on as comment_on  # FORWARD
from stress_stack.workflow.pull.watching import merge_pull as merge_pull  # FORWARD
from stress_stack.workflow.pull.watching import pull_state as pull_state  # FORWARD
