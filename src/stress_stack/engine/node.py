# FORWARD to stress_stack.engine.planner
# ruff: noqa
# fmt: off
from stress_stack.engine.planner import Ref as Ref  # FORWARD
from stress_stack.engine.planner import Finished as Finished  # FORWARD
from stress_stack.engine.planner import Delivery as Delivery  # FORWARD
from stress_stack.engine.planner import IsCached as IsCached  # FORWARD
from stress_stack.engine.planner import Node as Node  # FORWARD
