# FORWARD to stress_stack.agents.models.messages
# ruff: noqa
# fmt: off
from stress_stack.agents.models.messages import schema_request as schema_request  # FORWARD
from stress_stack.agents.models.messages import parse_reply as parse_reply  # FORWARD
from stress_stack.agents.models.messages import parse as parse  # FORWARD
from stress_stack.agents.models.errors import MisshapenError as MisshapenError  # FORWARD
