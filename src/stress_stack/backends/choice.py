# FORWARD to stress_stack.backends.language_choice
# ruff: noqa
# fmt: off
from stress_stack.backends.language_choice import _OTHER_NAMES as _OTHER_NAMES  # FORWARD
from stress_stack.backends.language_choice import _WITHOUT_BACK_END as _WITHOUT_BACK_END  # FORWARD
from stress_stack.backends.language_choice import _VENDORED as _VENDORED  # FORWARD
from stress_stack.backends.language_choice import _WEIGHT as _WEIGHT  # FORWARD
from stress_stack.backends.language_choice import _WORTH_A_NOTE as _WORTH_A_NOTE  # FORWARD
from stress_stack.backends.language_choice import LanguageChoice as LanguageChoice  # FORWARD
from stress_stack.backends.language_choice import choose_language as choose_language  # FORWARD
from stress_stack.backends.language_choice import layout_or_bare as layout_or_bare  # FORWARD
from stress_stack.backends.language_choice import _known as _known  # FORWARD
from stress_stack.backends.language_choice import _named as _named  # FORWARD
from stress_stack.backends.language_choice import _has_tests as _has_tests  # FORWARD
from stress_stack.backends.language_choice import _notes as _notes  # FORWARD
