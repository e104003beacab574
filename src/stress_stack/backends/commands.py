# FORWARD to stress_stack.backends.linter
# ruff: noqa
# fmt: off
from stress_stack.backends.linter import _GENERATED as _GENERATED  # FORWARD
from stress_stack.backends.linter import _HEAD as _HEAD  # FORWARD
from stress_stack.backends.linter import _FRAME as _FRAME  # FORWARD
from stress_stack.backends.linter import _PROPOSE as _PROPOSE  # FORWARD
from stress_stack.backends.linter import _SEAL as _SEAL  # FORWARD
from stress_stack.backends.linter import Formatter as Formatter  # FORWARD
from stress_stack.backends.linter import Checker as Checker  # FORWARD
from stress_stack.backends.linter import LintTools as LintTools  # FORWARD
from stress_stack.backends.linter import CommandLinter as CommandLinter  # FORWARD
from stress_stack.backends.linter import _LintRun as _LintRun  # FORWARD
from stress_stack.backends.linter import _scope as _scope  # FORWARD
from stress_stack.backends.linter import Tools as Tools  # FORWARD
