# FORWARD to stress_stack.tasks.rewrite
# ruff: noqa
# fmt: off
from stress_stack.tasks.rewrite import Wording as Wording  # FORWARD
from stress_stack.tasks.rewrite import Rewritten as Rewritten  # FORWARD
from stress_stack.tasks.rewrite import Rewrite as Rewrite  # FORWARD
