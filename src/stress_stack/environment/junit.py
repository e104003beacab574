# FORWARD to stress_stack.environment.evidence
# ruff: noqa
# fmt: off
from stress_stack.environment.evidence import _TAGS as _TAGS  # FORWARD
from stress_stack.environment.evidence import evidence_files as evidence_files  # FORWARD
from stress_stack.environment.evidence import junit_xml as junit_xml  # FORWARD
from stress_stack.environment.evidence import _text as _text  # FORWARD
