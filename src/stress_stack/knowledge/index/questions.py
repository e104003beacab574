# FORWARD to stress_stack.knowledge.index.queries
# ruff: noqa
# fmt: off
from stress_stack.knowledge.index.queries import CONSTRUCTORS as CONSTRUCTORS  # FORWARD
from stress_stack.knowledge.index.queries import CallSite as CallSite  # FORWARD
from stress_stack.knowledge.index.queries import CoverageGap as CoverageGap  # FORWARD
from stress_stack.knowledge.index.queries import callers as callers  # FORWARD
from stress_stack.knowledge.index.queries import possible_callers as possible_callers  # FORWARD
from stress_stack.knowledge.index.queries import bases as bases  # FORWARD
from stress_stack.knowledge.index.queries import callees as callees  # FORWARD
from stress_stack.knowledge.index.queries import covering_tests as covering_tests  # FORWARD
from stress_stack.knowledge.index.queries import is_measured as is_measured  # FORWARD
from stress_stack.knowledge.index.queries import uncovered as uncovered  # FORWARD
from stress_stack.knowledge.index.queries import _called_as as _called_as  # FORWARD
from stress_stack.knowledge.index.queries import _overridden as _overridden  # FORWARD
from stress_stack.knowledge.index.queries import _calls as _calls  # FORWARD
