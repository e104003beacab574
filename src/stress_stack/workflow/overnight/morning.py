# FORWARD to stress_stack.workflow.overnight.report
# ruff: noqa
# fmt: off
from stress_stack.workflow.overnight.report import report_path as report_path  # FORWARD
from stress_stack.workflow.overnight.report import write_report as write_report  # FORWARD
from stress_stack.workflow.overnight.report import morning_report as morning_report  # FORWARD
