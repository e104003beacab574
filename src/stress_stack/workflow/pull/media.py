# FORWARD to stress_stack.workflow.pull_requests.media
# ruff: noqa
# fmt: off
from stress_stack.workflow.pull_requests.media import BRANCH as BRANCH  # FORWARD
from stress_stack.workflow.pull_requests.media import Media as Media  # FORWARD
from stress_stack.workflow.pull_requests.media import attach_media as attach_media  # FORWARD
