# FORWARD to stress_stack.agents.lessons
# ruff: noqa
# fmt: off
from stress_stack.agents.lessons import LessonScope as LessonScope  # FORWARD
from stress_stack.agents.lessons import LessonStatus as LessonStatus  # FORWARD
from stress_stack.agents.lessons import CureKind as CureKind  # FORWARD
from stress_stack.agents.lessons import LessonProposal as LessonProposal  # FORWARD
from stress_stack.agents.lessons import Sighting as Sighting  # FORWARD
from stress_stack.agents.lessons import Pin as Pin  # FORWARD
from stress_stack.agents.lessons import LessonCure as LessonCure  # FORWARD
from stress_stack.agents.lessons import Lesson as Lesson  # FORWARD
from stress_stack.agents.lessons import LessonEntry as LessonEntry  # FORWARD
from stress_stack.agents.lessons import Scope as Scope  # FORWARD
from stress_stack.agents.lessons import Status as Status  # FORWARD
from stress_stack.agents.lessons import Proposal as Proposal  # FORWARD
from stress_stack.agents.lessons import Entry as Entry  # FORWARD
