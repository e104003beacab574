# FORWARD to stress_stack.report.report_file
# ruff: noqa
# fmt: off
from stress_stack.report.report_file import refresh_report as refresh_report  # FORWARD
from stress_stack.report.report_file import write_report as write_report  # FORWARD
