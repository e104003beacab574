# FORWARD to stress_stack.workflow.agent_skills
# ruff: noqa
# fmt: off
from stress_stack.workflow.agent_skills import SKILL_FOLDERS as SKILL_FOLDERS  # FORWARD
from stress_stack.workflow.agent_skills import Skill as Skill  # FORWARD
from stress_stack.workflow.agent_skills import shipped_skills as shipped_skills  # FORWARD
from stress_stack.workflow.agent_skills import shipped as shipped  # FORWARD
