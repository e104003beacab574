# FORWARD to stress_stack.agents.dispatch.run_log
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.run_log import RUN_INDEX as RUN_INDEX  # FORWARD
from stress_stack.agents.dispatch.run_log import RunLog as RunLog  # FORWARD
from stress_stack.agents.dispatch.run_log import run_document as run_document  # FORWARD
from stress_stack.agents.dispatch.run_log import last_writer as last_writer  # FORWARD
from stress_stack.agents.dispatch.run_log import document as document  # FORWARD
