# FORWARD to stress_stack.tasks.inline_tests
# ruff: noqa
# fmt: off
from stress_stack.tasks.inline_tests import Split as Split  # FORWARD
from stress_stack.tasks.inline_tests import test_texts as test_texts  # FORWARD
