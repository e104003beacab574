# FORWARD to stress_stack.spec.key_types
# ruff: noqa
# fmt: off
from stress_stack.spec.key_types import Text as Text  # FORWARD
from stress_stack.spec.key_types import Flag as Flag  # FORWARD
from stress_stack.spec.key_types import Whole as Whole  # FORWARD
from stress_stack.spec.key_types import Number as Number  # FORWARD
from stress_stack.spec.key_types import Size as Size  # FORWARD
from stress_stack.spec.key_types import Duration as Duration  # FORWARD
from stress_stack.spec.key_types import seconds_in as seconds_in  # FORWARD
from stress_stack.spec.key_types import Expression as Expression  # FORWARD
