# FORWARD to stress_stack.workflow.base_branch
# ruff: noqa
# fmt: off
from stress_stack.workflow.base_branch import NoBaseError as NoBaseError  # FORWARD
from stress_stack.workflow.base_branch import BaseBranch as BaseBranch  # FORWARD
from stress_stack.workflow.base_branch import find_base as find_base  # FORWARD
from stress_stack.workflow.base_branch import remote_base as remote_base  # FORWARD
from stress_stack.agents.dispatch.checkout import checkout_for as checkout_for  # FORWARD
from stress_stack.agents.dispatch.checkout import open_checkout as open_checkout  # FORWARD
from stress_stack.store.worktrees import commit_tree as commit_tree  # FORWARD
from stress_stack.store.worktrees import differences as differences  # FORWARD
from stress_stack.store.worktrees import snapshot as snapshot  # FORWARD
from stress_stack.store.worktrees import tree_of as tree_of  # FORWARD
