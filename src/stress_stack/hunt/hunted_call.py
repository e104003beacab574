"""A hunt's `call`: which function it means, and what the sandbox needs to run and to fuzz that."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from posixpath import dirname, join

from stress_stack.backends.fuzzer import DOWNLOADED, PROGRAM, WORK, FuzzEntry, Fuzzer
from stress_stack.domain.errors import BuildError, DownloadError
from stress_stack.domain.files import Digest
from stress_stack.domain.prose import listed, quote
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.run_tests import TestEnvironment, log_tail
from stress_stack.hunt.fuzzing.recording import RecordedInputs, recorded_inputs
from stress_stack.sandbox.process import TREE, Process
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.store.trees import Edit, Tree


@dataclass(frozen=True)
class DownloadEngine(Step[Digest]):
    """Its result is a tree, to be mounted at DOWNLOADED."""

    kind = "hunt-engine"

    process: Process

    def run(self, context: Context) -> Digest:
        if not (result := context.run(self.process)).ok:
            raise DownloadError(
                f"{self.process.description} failed:\n{log_tail(context.objects, result.log)}",
                "Check the network and run again.",
            )
        return result.outputs


@dataclass(frozen=True)
class CallSetUp:
    """What a `call` adds to one build of the target."""

    settings: Mapping[str, object] = field(default_factory=dict)
    """For the scripts in the sandbox."""
    edits: Mapping[str, Edit] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    """For BUILD_FILES."""
    mounts: tuple[tuple[str, Digest], ...] = ()


@dataclass
class HuntedCall:
    """Its methods also take the keys of a variant, which may call another function."""

    fuzzer: Fuzzer
    hunt: HuntKeys
    tree: Tree
    context: Context
    tests: TestEnvironment
    has_suite: bool
    """The project is locked, so its tests can be run."""
    _entries: dict[tuple[Digest, str], FuzzEntry] = field(default_factory=dict)

    @property
    def is_python(self) -> bool:
        """Any other function is compiled into a program, which is then run like a command."""
        return self.fuzzer.engine == "atheris"

    @property
    def entry(self) -> FuzzEntry:
        return self.entry_in(self.tree, self.hunt)

    @cached_property
    def is_fuzzed(self) -> bool:
        """A Python hunt that generates inputs can do without an engine that can't be had."""
        if not (self.hunt.call and self.hunt.fuzz_time):
            return False
        try:
            self._downloaded(self.entry, self.tree)
        except DownloadError as error:
            if not (self.is_python and self.hunt.generates):
                raise
            note = f"Only generated inputs are tried. {error.cause}"
            self.context.session.watcher.note(note)
            return False
        return True

    @cached_property
    def recorded(self) -> RecordedInputs:
        recording = self.fuzzer.recording(self.entry, self.tree, self.tests.layout)
        if not (recording and self.has_suite):
            return RecordedInputs()
        self.context.say("running the tests, to see what they pass")
        return recorded_inputs(self.context, self.tests, self.tree, recording)

    def entry_in(self, tree: Tree, hunt: HuntKeys) -> FuzzEntry:
        """Raises BuildError unless `call` names just one function there."""
        if (key := (tree.digest, call := hunt.call or "")) not in self._entries:
            found = self.fuzzer.find(call, tree, self.tests.layout)
            if not found:
                raise BuildError(
                    f"call: there is no function {quote(call)} that needs only text or bytes.",
                    "`stress-stack hunt --propose` lists some. For any other, write a fuzz target.",
                )
            if found[1:]:
                meant = listed(entry.call for entry in found)
                raise BuildError(f"call: {quote(call)} may mean {meant}.", "Give one of those.")
            self._entries[key] = found[0]
        return self._entries[key]

    def takes(self, hunt: HuntKeys) -> str:
        if hunt.takes or not self.is_python:
            return hunt.takes or "bytes"
        declared = self.entry_in(self.tree, hunt).takes
        is_asked = not hunt.generates and hunt.call == self.hunt.call
        form = (is_asked and self.recorded.form) or declared
        # Other functions get the same input, and a generator's user knows of `takes`.
        is_shared = hunt.generates or hunt.compare or hunt.round_trip
        return "text" if form == "path" and is_shared else form

    def guessed_refusals(self, hunt: HuntKeys) -> tuple[str, ...] | None:
        """What stands for `expected` in a Python hunt that has only `call`. Otherwise None."""
        if hunt.expected or hunt.generates or not self.is_python:
            return None
        entry = self.entry_in(self.tree, hunt)
        return None if entry.is_fuzz_target else entry.expected

    def set_up(self, tree: Tree, hunt: HuntKeys) -> CallSetUp:
        entry, tests = self.entry_in(tree, hunt), self.tests
        guessed = self.guessed_refusals(hunt)
        is_needed = self.is_fuzzed or entry.is_fuzz_target or not self.is_python
        downloaded = self._downloaded(entry, tree) if is_needed else None
        mounts = ((DOWNLOADED, downloaded),) if downloaded else ()
        settings = {
            "engine": self.fuzzer.engine,
            "engine_folder": DOWNLOADED,
            "takes": self.takes(hunt),
            "expected": guessed or hunt.expected,
            "expects_own_errors": guessed is not None,
            "is_fuzz_target": entry.is_fuzz_target,
        }
        build = self.fuzzer.build(entry, tree, tests.layout, tests.options, hunt.expected)
        start = join(TREE, build.folder if build else tests.layout.root)
        if build is None:
            return CallSetUp({**settings, "call": hunt.call, "engine_start": start}, mounts=mounts)
        enter = f"cd {shlex.quote(start)} || exit"
        settings |= {
            "engine_start": start,
            "engine_build": f"mkdir -p {WORK} {dirname(PROGRAM)}; {enter}\n{build.script}",
            "run": f"{enter}; {build.replay}",
        }
        return CallSetUp(settings, build.tree, build.files, mounts)

    def _downloaded(self, entry: FuzzEntry, tree: Tree) -> Digest | None:
        if not (wanted := self.fuzzer.download(entry, tree)):
            return None
        process = Process(
            f"The download of {self.fuzzer.engine}",
            ("sh", "-c", wanted.script),
            self.tests.recipe,
            Tree.of(tree.objects, wanted.tree).digest,
            installs=True,
            limits=self.tests.limits,
        )
        self.context.say(f"downloading {self.fuzzer.engine}")
        return self.context.get(DownloadEngine(process))
