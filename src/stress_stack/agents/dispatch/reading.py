# FORWARD to stress_stack.agents.text_files
# ruff: noqa
# fmt: off
from stress_stack.agents.text_files import MOST_BYTES as MOST_BYTES  # FORWARD
from stress_stack.agents.text_files import read_text as read_text  # FORWARD
