"""The sources of tasks, by name. In this order they take turns in the ranking."""

from stress_stack.tasks.sources.excision import ExcisionSource
from stress_stack.tasks.sources.feature import FeatureSource
from stress_stack.tasks.sources.history import HistorySource
from stress_stack.tasks.sources.hunt import HuntSource
from stress_stack.tasks.sources.mutation import MutationSource
from stress_stack.tasks.sources.release import ReleaseSource
from stress_stack.tasks.sources.source import TaskSource

_IN_ORDER: tuple[type[TaskSource], ...] = (
    HistorySource,
    ReleaseSource,
    FeatureSource,
    ExcisionSource,
    MutationSource,
    HuntSource,
)
SOURCES = {source.name: source for source in _IN_ORDER}
