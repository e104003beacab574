# FORWARD to stress_stack.environment.model_access
# ruff: noqa
# fmt: off
from stress_stack.environment.model_access import _CALLS_AT_ONCE as _CALLS_AT_ONCE  # FORWARD
from stress_stack.environment.model_access import _SWITCHES as _SWITCHES  # FORWARD
from stress_stack.environment.model_access import ModelChoice as ModelChoice  # FORWARD
from stress_stack.environment.model_access import ModelAnswers as ModelAnswers  # FORWARD
from stress_stack.environment.model_access import ModelAccess as ModelAccess  # FORWARD
from stress_stack.environment.model_access import with_cost as with_cost  # FORWARD
from stress_stack.environment.model_access import unfinished_note as unfinished_note  # FORWARD
from stress_stack.environment.model_access import _error_text as _error_text  # FORWARD
from stress_stack.environment.model_access import Models as Models  # FORWARD
from stress_stack.environment.model_access import Voice as Voice  # FORWARD
from stress_stack.environment.model_access import priced as priced  # FORWARD
from stress_stack.environment.model_access import unfinished as unfinished  # FORWARD
