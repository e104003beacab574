# FORWARD to stress_stack.workflow.work.start
# ruff: noqa
# fmt: off
from stress_stack.workflow.work.start import MOST_REQUEST as MOST_REQUEST  # FORWARD
from stress_stack.workflow.work.start import WorkRequest as WorkRequest  # FORWARD
from stress_stack.workflow.work.start import start_run as start_run  # FORWARD
from stress_stack.workflow.work.start import base_named as base_named  # FORWARD
from stress_stack.workflow.work.start import governing_chain as governing_chain  # FORWARD
from stress_stack.workflow.work.start import preview_chain as preview_chain  # FORWARD
from stress_stack.workflow.work.start import require_ready as require_ready  # FORWARD
from stress_stack.workflow.work.start import Request as Request  # FORWARD
from stress_stack.workflow.work.start import begin as begin  # FORWARD
from stress_stack.workflow.work.start import prospect as prospect  # FORWARD
