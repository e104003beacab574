"""What the dashboard shows: the results, lessons and runs that the spec leads to.

It follows the spec as that is edited.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

from stress_stack.agents.dispatch.run_log import RUN_INDEX
from stress_stack.domain.errors import InputError, StressStackError
from stress_stack.knowledge.graph import GRAPH_FILE
from stress_stack.pipeline.result_folders import places_in, places_of
from stress_stack.report.paths import ResultPaths, stamp
from stress_stack.report.results import ResultReader
from stress_stack.spec.loader import LoadedSpec, layer_paths, load_nearest, load_spec
from stress_stack.tasks.task import load_index
from stress_stack.workflow.lessons.store import LessonStore
from stress_stack.workflow.work.runs import WorkRunStore


@dataclass(frozen=True)
class SpecState:
    """All that follows from one reading of the spec."""

    loaded: LoadedSpec
    targets: dict[str, ResultReader]
    notebook: LessonStore
    work_runs: WorkRunStore | None
    """None outside a git checkout."""
    problem: str = ""
    """Why the spec can't be read any more. The rest is from the last time that it could."""

    @property
    def dispatches(self) -> Path:
        return self.notebook.checkout.workspace / "runs"


class DashboardState:
    def __init__(self, file: Path | None, output: Path | None) -> None:
        for paths in places_in(output).values() if output else ():
            load_index(paths.output)
        loaded = load_nearest(file)
        self._file, self._output = file, output
        self.layers = layer_paths(file, loaded.folder)
        self._lock = Lock()
        self._stamp = stamp(self.layers.values())
        self._spec_state = self._spec_state_of(loaded, {})

    @property
    def spec_state(self) -> SpecState:
        with self._lock:
            if (now := stamp(self.layers.values())) != self._stamp:
                self._stamp, last = now, self._spec_state
                try:
                    loaded = load_spec(self._file, folder=last.loaded.folder)
                    self._spec_state = self._spec_state_of(loaded, last.targets)
                except StressStackError as error:
                    self._spec_state = replace(last, problem=str(error))
            return self._spec_state

    def change_stamp(self, results: ResultReader) -> str:
        """A digest that changes whenever a view may have. Open pages poll it."""
        return stamp(self._watched(self.spec_state, results.paths))

    def _watched(self, spec_state: SpecState, paths: ResultPaths) -> Iterator[Path | None]:
        yield from (paths.index, paths.evaluation, paths.facts, graph_file(paths))
        yield from (paths.run, paths.coverage, paths.dispositions, *paths.hunts)
        yield from (spec_state.dispatches, spec_state.dispatches / RUN_INDEX)
        yield from (*self.layers.values(), *spec_state.notebook.files.values())
        yield from sorted(spec_state.work_runs.folder.glob("*")) if spec_state.work_runs else ()

    def _spec_state_of(self, loaded: LoadedSpec, known: dict[str, ResultReader]) -> SpecState:
        every = places_in(self._output) if self._output else places_of(loaded)
        kept = {results.paths: results for results in known.values()}
        targets = {name: kept.get(paths) or ResultReader(paths) for name, paths in every.items()}
        notebook = LessonStore.of(loaded)
        try:
            work_runs = WorkRunStore.of(notebook.checkout.root)
        except InputError:
            work_runs = None
        return SpecState(loaded, targets, notebook, work_runs)


def graph_file(paths: ResultPaths) -> Path:
    """The working folder's copy is preferred: it comes first, and `graph` writes no other."""
    own = paths.workspace and paths.workspace / "knowledge" / GRAPH_FILE
    return own if own and own.is_file() else paths.output / GRAPH_FILE
