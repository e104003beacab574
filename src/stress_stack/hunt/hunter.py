"""What the parts of a running hunt share."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path

from stress_stack.agents.models.budget import Budget
from stress_stack.engine.events import Watcher
from stress_stack.hunt.failure import Case
from stress_stack.hunt.ground import Ground
from stress_stack.hunt.judging import Judge
from stress_stack.hunt.ledger import Ledger
from stress_stack.hunt.state import State
from stress_stack.hunt.subject import Subject, varied
from stress_stack.hunt.supply import Supply
from stress_stack.spec.loader import LoadedSpec
from stress_stack.spec.trust import spending_cap
from stress_stack.store.atomic import remove, write_atomically
from stress_stack.store.trees import read_file, walk

GENERATOR = "generator"


class Hunter:
    def __init__(
        self, loaded: LoadedSpec, ledger: Ledger, ground: Ground, jobs: int, watcher: Watcher
    ) -> None:
        self.loaded = loaded
        self.ledger = ledger
        self.ground = ground
        self.jobs = jobs
        self.watcher = watcher
        self.name = ledger.state.name
        self.hunt = loaded.spec.hunts[self.name]
        self.judge = Judge(self.hunt)
        self.commit = ground.source.base.commit
        self.budget = Budget(spending_cap(loaded, "models.max_cost"))
        """For all that its roles do in this process."""
        self._subjects: dict[tuple[str, str], Subject] = {}
        self.supply = self._users = self.supplying({})
        if ledger.state.edits and ledger.state.edited_from == self._users.digest:
            self.adopt({path: text.encode("latin-1") for path, text in ledger.state.edits.items()})
        elif ledger.state.edits:
            self._set_aside("The generator's own files have changed, so a role's edits are unused.")
            self.adopt({})

    @property
    def state(self) -> State:
        return self.ledger.state

    def say(self, text: str) -> None:
        self.watcher.working("hunt", f"{self.name}: {text}")

    def tell(self, text: str) -> None:
        self.watcher.note(f"{self.name}: {text}")

    def subject(self, variant: str = "", commit: str | None = None) -> Subject:
        key = (variant, commit or self.commit)
        if key not in self._subjects:
            hunt, label = varied(self.hunt, key[0]), f"{self.name} {key[0]}".strip()
            process = self.ground.built(key[1], hunt, label, {})
            self._subjects[key] = Subject(self.ground, hunt, process)
        return self._subjects[key]

    def supplying(self, edits: dict[str, bytes], home: Path | None = None) -> Supply:
        home = home or self.ledger.folder / GENERATOR
        return Supply(self.ground, self.hunt, self.loaded.folder, home, edits)

    def adopt(self, edits: dict[str, bytes]) -> None:
        """Go on with these versions of the generator's files, and put them where people look."""
        self.supply.rest()
        if self._has_users_edits():
            self._set_aside(f"{GENERATOR}/ was edited. To have that used, copy it over your own.")
        remove(self.ledger.folder / GENERATOR)
        for path, content in edits.items():
            write_atomically(self.ledger.folder / GENERATOR / path, content)
        self.supply = self.supplying(edits)
        stored = {path: content.decode("latin-1") for path, content in edits.items()}
        self.ledger.change(edits=stored, edited_from=self._users.digest)

    def _has_users_edits(self) -> bool:
        folder = self.ledger.folder / GENERATOR
        ours = {path: text.encode("latin-1") for path, text in self.state.edits.items()}
        found = {path: read_file(folder / path) for path in walk(folder)} if folder.is_dir() else {}
        return any(not file or file[1] != ours.get(path) for path, file in found.items())

    def _set_aside(self, why: str) -> None:
        folder = self.ledger.folder / GENERATOR
        if folder.is_dir():
            places = (folder.with_name(f"{GENERATOR}-{number}") for number in count(1))
            place = folder.rename(next(each for each in places if not os.path.lexists(each)))
            why += f" Those files are kept in {place.name}/."
        self.ledger.learn(why)
        self.tell(why)

    def kept(self, place: str | Path, valid: bool) -> Case:
        """A kept input. `valid` counts only where there is no grammar to ask."""
        case, grammar = self.ledger.case(place), self.supply.grammar
        return replace(case, valid=grammar.accepts(case.text) if grammar else valid)

    def rest(self) -> None:
        self.supply.rest()
        for subject in self._subjects.values():
            subject.rest()
