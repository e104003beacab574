# FORWARD to stress_stack.agents.dispatch.agent_environments
# ruff: noqa
# fmt: off
from stress_stack.agents.dispatch.agent_environments import EnvironmentCheck as EnvironmentCheck  # FORWARD
from stress_stack.agents.dispatch.agent_environments import check_environments as check_environments  # FORWARD
from stress_stack.agents.dispatch.agent_environments import detect_environment as detect_environment  # FORWARD
from stress_stack.agents.dispatch.agent_environments import start_instructions as start_instructions  # FORWARD
from stress_stack.agents.dispatch.agent_environments import survey as survey  # FORWARD
