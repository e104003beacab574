# FORWARD to stress_stack.agents.models.errors
# ruff: noqa
# fmt: off
from stress_stack.agents.models.errors import ErrorSource as ErrorSource  # FORWARD
from stress_stack.agents.models.errors import error_source as error_source  # FORWARD
from stress_stack.agents.models.errors import indicates_outage as indicates_outage  # FORWARD
from stress_stack.agents.models.errors import Fault as Fault  # FORWARD
from stress_stack.agents.models.errors import fault_of as fault_of  # FORWARD
from stress_stack.agents.models.errors import tells_of_outage as tells_of_outage  # FORWARD
