# FORWARD to support.scenario
# ruff: noqa
# fmt: off
from support.scenario import Story as Story  # FORWARD
from support.scenario import Shipped as Shipped  # FORWARD
from support.scenario import code as code  # FORWARD
from support.scenario import _name as _name  # FORWARD
