# FORWARD to stress_stack.workflow.work.summaries
# ruff: noqa
# fmt: off
from stress_stack.workflow.work.summaries import requirements_text as requirements_text  # FORWARD
from stress_stack.workflow.work.summaries import findings_text as findings_text  # FORWARD
from stress_stack.workflow.work.summaries import plan_text as plan_text  # FORWARD
from stress_stack.workflow.work.summaries import proof_text as proof_text  # FORWARD
from stress_stack.workflow.work.summaries import finding_text as finding_text  # FORWARD
from stress_stack.workflow.work.summaries import review_text as review_text  # FORWARD
from stress_stack.workflow.work.summaries import next_command as next_command  # FORWARD
