# FORWARD to stress_stack.workflow.agent_skills
# ruff: noqa
# fmt: off
from stress_stack.workflow.agent_skills import SkillState as SkillState  # FORWARD
from stress_stack.workflow.agent_skills import SkillFolder as SkillFolder  # FORWARD
from stress_stack.workflow.agent_skills import SkillInstall as SkillInstall  # FORWARD
from stress_stack.workflow.agent_skills import skill_folders as skill_folders  # FORWARD
from stress_stack.workflow.agent_skills import skill_installs as skill_installs  # FORWARD
from stress_stack.workflow.agent_skills import apply_installs as apply_installs  # FORWARD
from stress_stack.workflow.agent_skills import sites as sites  # FORWARD
from stress_stack.workflow.agent_skills import survey as survey  # FORWARD
from stress_stack.workflow.agent_skills import carry_out as carry_out  # FORWARD
