# FORWARD to stress_stack.sandbox.process_setup
# ruff: noqa
# fmt: off
from stress_stack.sandbox.process_setup import USER as USER  # FORWARD
from stress_stack.sandbox.process_setup import USER_ID as USER_ID  # FORWARD
from stress_stack.sandbox.process_setup import HOME as HOME  # FORWARD
from stress_stack.sandbox.process_setup import HOST_NAME as HOST_NAME  # FORWARD
from stress_stack.sandbox.process_setup import ACCOUNT as ACCOUNT  # FORWARD
from stress_stack.sandbox.process_setup import GROUP as GROUP  # FORWARD
from stress_stack.sandbox.process_setup import OWN_PROGRAMS as OWN_PROGRAMS  # FORWARD
from stress_stack.sandbox.process_setup import SYSTEM_PROGRAMS as SYSTEM_PROGRAMS  # FORWARD
from stress_stack.sandbox.process_setup import FIXED_VARIABLES as FIXED_VARIABLES  # FORWARD
from stress_stack.sandbox.process_setup import STARTED as STARTED  # FORWARD
from stress_stack.sandbox.process_setup import BUILD_LIMITS as BUILD_LIMITS  # FORWARD
from stress_stack.sandbox.process_setup import _ULIMIT_BLOCK as _ULIMIT_BLOCK  # FORWARD
from stress_stack.sandbox.process_setup import fixed_variables as fixed_variables  # FORWARD
from stress_stack.sandbox.process_setup import shell_preamble as shell_preamble  # FORWARD
from stress_stack.sandbox.process_setup import ending_of as ending_of  # FORWARD
from stress_stack.sandbox.process_setup import check as check  # FORWARD
from stress_stack.sandbox.process_setup import check_variables as check_variables  # FORWARD
