"""Compile a repository into an environment and validated tasks for coding agents.

What `__all__` lists is the public API. Everything else may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stress_stack.domain.errors import StressStackError
    from stress_stack.pipeline.apply import apply  # pants: no-infer-dep
    from stress_stack.pipeline.preview import plan  # pants: no-infer-dep
    from stress_stack.spec.loader import load_spec  # pants: no-infer-dep
    from stress_stack.tasks.grade import grade  # pants: no-infer-dep
    from stress_stack.tasks.task import load_task  # pants: no-infer-dep

__all__ = ["StressStackError", "apply", "grade", "load_spec", "load_task", "plan"]

_HOMES = {
    "StressStackError": "domain.errors",
    "apply": "pipeline.apply",
    "grade": "tasks.grade",
    "load_spec": "spec.loader",
    "load_task": "tasks.task",
    "plan": "pipeline.preview",
}


def __getattr__(name: str) -> object:
    """Loaded on first use, since every command passes through this module."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
