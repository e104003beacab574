"""What the parts of a running hunt share: its folder, its builds of the target, and its inputs."""

import math
import os
import time
from dataclasses import replace
from itertools import count
from pathlib import Path

from stress_stack.agents.models.budget import Budget
from stress_stack.engine.events import Watcher
from stress_stack.hunt.classifier import FailureClassifier
from stress_stack.hunt.environment import HuntEnvironment
from stress_stack.hunt.failure import HuntInput, files_from_json, files_to_json
from stress_stack.hunt.folder import HuntFolder
from stress_stack.hunt.inputs import InputSource, input_source
from stress_stack.hunt.state import HuntState
from stress_stack.hunt.target import HuntTarget, with_variant
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import spending_cap
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.trees import read_file, walk

GENERATOR = "generator"
_LEAST_TO_REDUCE = 3


class HuntSession:
    def __init__(
        self,
        loaded: LoadedSpec,
        hunt_folder: HuntFolder,
        environment: HuntEnvironment,
        jobs: int,
        watcher: Watcher,
    ) -> None:
        self.loaded = loaded
        self.folder = hunt_folder
        self.environment = environment
        self.jobs = jobs
        self.watcher = watcher
        self.name = hunt_folder.state.name
        self.hunt = loaded.spec.hunts[self.name]
        self.classifier = FailureClassifier(self.hunt)
        self.commit = environment.source.base.commit
        self.budget = Budget(spending_cap(loaded, "models.max_cost"))
        """One spending cap for all the roles that this process starts."""
        self.deadline = math.inf
        """When the run is to pause, by `time.monotonic`."""
        self._targets: dict[tuple[str, str], HuntTarget] = {}
        self.inputs = self._unedited = self.inputs_with({})
        if hunt_folder.state.edits and hunt_folder.state.edited_from == self._unedited.digest:
            self.adopt_edits(files_from_json(hunt_folder.state.edits))
        elif hunt_folder.state.edits:
            self._set_aside("The generator's own files have changed, so a role's edits are unused.")
            self.adopt_edits({})

    @property
    def state(self) -> HuntState:
        return self.folder.state

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def reduce_seconds(self) -> float:
        """One input may not take all the time that a run has."""
        return min(self.hunt.reduce_timeout, max(_LEAST_TO_REDUCE, self.seconds_left / 10))

    def say(self, text: str) -> None:
        """Show what is being done now. The next such line replaces it."""
        self.watcher.working("hunt", f"{self.name}: {text}")

    def announce(self, text: str) -> None:
        """Show a line that stays."""
        self.watcher.note(f"{self.name}: {text}")

    def target(self, variant: str = "", commit: str | None = None) -> HuntTarget:
        key = (variant, commit or self.commit)
        if key not in self._targets:
            hunt, label = with_variant(self.hunt, key[0]), f"{self.name} {key[0]}".strip()
            process = self.environment.built(key[1], hunt, label, {})
            self._targets[key] = HuntTarget(self.environment, hunt, process)
        return self._targets[key]

    def inputs_with(self, edits: dict[str, bytes], home: Path | None = None) -> InputSource:
        """The hunt's source of inputs, with `edits` in place of the user's files."""
        home = home or self.folder.path / GENERATOR
        return input_source(self.environment, self.hunt, self.loaded.folder, home, edits)

    def adopt_edits(self, edits: dict[str, bytes]) -> None:
        """Use these versions of the generator's files from now on, and copy them to generator/."""
        self.inputs.stop_sandboxes()
        if self._has_users_edits():
            self._set_aside(f"{GENERATOR}/ was edited. To have that used, copy it over your own.")
        remove(self.folder.path / GENERATOR)
        for path, content in edits.items():
            write_atomically(self.folder.path / GENERATOR / path, content)
        self.inputs = self.inputs_with(edits)
        self.folder.change(edits=files_to_json(edits), edited_from=self._unedited.digest)

    def _has_users_edits(self) -> bool:
        folder = self.folder.path / GENERATOR
        ours = files_from_json(self.state.edits)
        found = {path: read_file(folder / path) for path in walk(folder)} if folder.is_dir() else {}
        return any(not file or file[1] != ours.get(path) for path, file in found.items())

    def _set_aside(self, why: str) -> None:
        folder = self.folder.path / GENERATOR
        if folder.is_dir():
            places = (folder.with_name(f"{GENERATOR}-{number}") for number in count(1))
            place = folder.rename(next(each for each in places if not os.path.lexists(each)))
            why += f" Those files are kept in {place.name}/."
        self.folder.add_to_journal(why)
        self.announce(why)

    def stored_input(self, place: str | Path, valid: bool) -> HuntInput:
        """The grammar says whether it is valid. `valid` is the answer if there is no grammar."""
        case, grammar = self.folder.read_input(place), self.inputs.grammar
        return replace(case, valid=grammar.accepts(case.text) if grammar else valid)

    def stop_sandboxes(self) -> None:
        self.inputs.stop_sandboxes()
        for target in self._targets.values():
            target.stop_sandboxes()
