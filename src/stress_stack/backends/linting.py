# FORWARD to stress_stack.backends.linter
# ruff: noqa
# fmt: off
from stress_stack.backends.linter import Shell as Shell  # FORWARD
from stress_stack.backends.linter import UnsupportedError as UnsupportedError  # FORWARD
from stress_stack.backends.linter import LintContext as LintContext  # FORWARD
from stress_stack.backends.linter import LintFinding as LintFinding  # FORWARD
from stress_stack.backends.linter import Revision as Revision  # FORWARD
from stress_stack.backends.linter import LintProposal as LintProposal  # FORWARD
from stress_stack.backends.linter import LintSettings as LintSettings  # FORWARD
from stress_stack.backends.linter import Linter as Linter  # FORWARD
from stress_stack.backends.linter import Subject as Subject  # FORWARD
from stress_stack.backends.linter import Finding as Finding  # FORWARD
