"""Where a spec's results are, for the report and the dashboard."""

from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.environment.target import workspace_of
from stress_stack.report.paths import ResultPaths
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.targets import output_of, targets_of
from stress_stack.spec.top_level_keys import SUMMARY
from stress_stack.store.untrusted_paths import refuse_escape
from stress_stack.tasks.task import INDEX


def places_of(loaded: LoadedSpec) -> dict[str, ResultPaths]:
    """By the target's name, which is empty for a spec with one target."""
    return {name: _places(own) for name, own in (targets_of(loaded) or {"": loaded}).items()}


def places_in(output: Path) -> dict[str, ResultPaths]:
    """The same for an output folder on its own."""
    refuse_escape(output)
    output = output.resolve()
    indexes = sorted(output.glob(f"*/{INDEX}")) if (output / SUMMARY).is_file() else []
    for index in indexes:
        refuse_escape(index.parent)
    return {index.parent.name: ResultPaths(index.parent) for index in indexes} or {
        "": ResultPaths(output)
    }


def _places(loaded: LoadedSpec) -> ResultPaths:
    output = output_of(loaded)
    try:
        return ResultPaths(output, workspace_of(loaded))
    except InputError:
        # An output folder can be read without the repository that it came from.
        return ResultPaths(output)
