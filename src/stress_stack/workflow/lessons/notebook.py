# FORWARD to stress_stack.workflow.lessons.store
# ruff: noqa
# fmt: off
from stress_stack.workflow.lessons.store import MOST_CHARACTERS as MOST_CHARACTERS  # FORWARD
from stress_stack.workflow.lessons.store import LessonStore as LessonStore  # FORWARD
from stress_stack.workflow.lessons.store import Notebook as Notebook  # FORWARD
