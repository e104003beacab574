# FORWARD: cli/commands/export.py should call harbor.py and swebench.py
# ruff: noqa
# fmt: off
from stress_stack.tasks.export.harbor import export_harbor as export_harbor  # FORWARD
from stress_stack.tasks.export.swebench import export_swebench as export_swebench  # FORWARD
