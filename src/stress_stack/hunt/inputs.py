"""Where a hunt's inputs come from, and the profiles that shape them.

The rest of the hunt sees only an `InputSource`. To add a kind of source, write a class with that
protocol and choose it in `input_source`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Protocol

from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.hunt.classifier import generator_failure
from stress_stack.hunt.environment import HuntEnvironment, input_name, shell_line
from stress_stack.hunt.failure import (
    HuntInput,
    InputFailure,
    files_from_json,
    short_hash,
)
from stress_stack.hunt.generation.generator import PROFILES, GrammarSample, InputProfile, generate
from stress_stack.hunt.generation.grammar import SHIPPED, InputGrammar, load_grammar
from stress_stack.hunt.state import HuntState
from stress_stack.hunt.target import HuntTarget
from stress_stack.spec.files import shipped_grammar
from stress_stack.spec.hunt_keys import COUNT, HuntKeys
from stress_stack.store.atomic import write_atomically

_NEWEST_EVOLVED = 3
_TOKENS_A_CYCLE = 240
_MOST_TURNS = 6
_GENERATOR_SECONDS = 60
_BATCH = 100


@dataclass(frozen=True)
class DrawnInput:
    case: HuntInput
    sample: GrammarSample | None = None
    fault: InputFailure | None = None
    """Set if the generator failed. `case` is then empty."""


class InputSource(Protocol):
    """One version of whatever makes a hunt's inputs."""

    files: Mapping[str, bytes]
    """The files that define it, by their path in the repository. A role may edit these."""
    digest: str
    """Changes whenever a seed may give another input. Each bug records it."""
    grammar: InputGrammar | None
    """If there is one, it judges what is valid, guides reduction and measures coverage."""

    batch: int = 1
    """So many seeds in a row are best drawn with one profile."""

    def draw(self, seed: int, profile: InputProfile) -> DrawnInput:
        """Is called from several threads. The same arguments must give the same input."""

    def stop_sandboxes(self) -> None:
        """The source must still work afterwards."""


def input_source(
    environment: HuntEnvironment,
    hunt: HuntKeys,
    spec_folder: Path,
    home: Path,
    edits: Mapping[str, bytes],
) -> InputSource:
    """`edits` replace the user's files. An edited grammar is written to `home`, to be loaded."""
    if not hunt.grammar:
        return _GeneratorCommand(environment, hunt, edits) if hunt.generator else _NoSource()
    path = _grammar_file(hunt.grammar, spec_folder)
    root = environment.source.repository.root
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    if name in edits:
        write_atomically(path := home / name, edits[name])
    return _GrammarSource(hunt, name, path)


def profiles_of(hunt: HuntKeys, state: HuntState) -> dict[str, InputProfile]:
    """The built-in, the evolved and the spec's own profiles, whether they are in use or not."""
    if not hunt.generates:
        return {}
    evolved = {stored["name"]: InputProfile(**stored) for stored in state.profiles}
    profiles = PROFILES | evolved
    for name, keys in hunt.profiles.items():
        changes = {key: value for key, value in keys if value not in (None, {})}
        profiles[name] = replace(PROFILES.get(name, PROFILES["full"]), name=name, **changes)
    for name, profile in profiles.items():
        own = hunt.profiles[name].weights if name in hunt.profiles else {}
        profiles[name] = replace(profile, weights={**profile.weights, **hunt.weights, **own})
    return profiles


def profiles_in_use(hunt: HuntKeys, state: HuntState) -> list[InputProfile]:
    if not (profiles := profiles_of(hunt, state)):
        return []
    if unknown := next((name for name in hunt.only_profiles if name not in profiles), None):
        raise InputError(
            f"only_profiles: there is no {quote(unknown)}.", did_you_mean(unknown, profiles)
        )
    # A generator knows only the profiles that its author gave it.
    own = hunt.profiles if hunt.generator and hunt.profiles else {**PROFILES, **hunt.profiles}
    evolved = [stored["name"] for stored in state.profiles[-_NEWEST_EVOLVED:] if hunt.grammar]
    return [profiles[name] for name in hunt.only_profiles or (*own, *evolved)]


def profile_cycle(hunt: HuntKeys, profiles: list[InputProfile]) -> list[InputProfile]:
    """The order in which seeds are dealt to profiles. Those of small inputs get more turns."""
    shares = [max(1, _TOKENS_A_CYCLE // each.max_size) if hunt.grammar else 1 for each in profiles]
    pairs = list(zip(profiles, shares, strict=True))
    return [each for turn in range(_MOST_TURNS) for each, share in pairs if share > turn]


class _NoSource(InputSource):
    """For a hunt whose inputs all come from its engine. It has no profile to draw with."""

    def __init__(self) -> None:
        self.grammar, self.files, self.digest = None, {}, ""

    def draw(self, seed: int, profile: InputProfile) -> DrawnInput:
        raise LookupError(profile.name)

    def stop_sandboxes(self) -> None:
        """There are none."""


class _GrammarSource(InputSource):
    grammar: InputGrammar

    def __init__(self, hunt: HuntKeys, name: str, path: Path) -> None:
        self.grammar = load_grammar(path, hunt.start)
        self.files = {name: path.read_bytes()}
        self.digest = short_hash(ascii(self.files))
        self._input_name = input_name(hunt)

    def draw(self, seed: int, profile: InputProfile) -> DrawnInput:
        sample = generate(self.grammar, seed, profile)
        files = {self._input_name: sample.text.encode()}
        return DrawnInput(HuntInput(files, False, sample.valid), sample)

    def stop_sandboxes(self) -> None:
        """A grammar is run in this process, so there are none."""


class _GeneratorCommand(InputSource):
    """The user's `generator`, run in the sandbox for each input, or for each batch of them."""

    def __init__(
        self, environment: HuntEnvironment, hunt: HuntKeys, edits: Mapping[str, bytes]
    ) -> None:
        named, objects = environment.named_in([hunt.generator]), environment.objects
        self.grammar = None
        self.files = {p: edits.get(p, objects.get(e.digest)) for p, e in named.items()}
        self.digest = short_hash(*hunt.generator, ascii(self.files))
        entries = {p: replace(e, digest=objects.put(self.files[p])) for p, e in named.items()}
        # It runs on the built tree, since the build may be what makes the generator.
        uncalled = hunt.model_copy(update={"call": None})
        commit = environment.source.base.commit
        process = environment.built(commit, uncalled, "the generator", entries)
        self._hunt = hunt
        self.batch = _BATCH if hunt.makes_batches else 1
        self._batches: dict[tuple[int, str], list[DrawnInput]] = {}
        self._lock = Lock()
        self._sandboxes = HuntTarget(environment, hunt, process)

    def draw(self, seed: int, profile: InputProfile) -> DrawnInput:
        if self.batch == 1:
            return self._generated(seed, profile)[0]
        at = (seed - self._hunt.seed) % self.batch
        with self._lock:
            if (key := (seed - at, profile.name)) not in self._batches:
                newest = list(self._batches.items())[-1:]
                self._batches = dict([*newest, (key, self._generated(seed - at, profile))])
            return self._batches[key][at]

    def stop_sandboxes(self) -> None:
        self._batches = {}
        self._sandboxes.stop_sandboxes()

    def _generated(self, seed: int, profile: InputProfile) -> list[DrawnInput]:
        """One start of the command, which gives `batch` inputs."""
        name, line = input_name(self._hunt), shell_line(self._hunt.generator)
        line = line.replace("{seed}", str(seed)).replace("{profile}", profile.name)
        line = re.sub(COUNT, str(self.batch), line)
        wants_folder = self.batch > 1 or "{dir}" in shell_line(self._hunt.run)
        request = {"generate": line, "wants_folder": wants_folder}
        reply = self._sandboxes.ask(request, max(self._hunt.timeout, _GENERATOR_SECONDS))
        made = dict(sorted(files_from_json(reply.files).items()))
        # These paths come from the sandbox, and will be written on this machine.
        odd = [path for path in made if {"", ".", "..", ".git"} & {*path.lower().split("/")}]
        if odd and reply.is_folder:
            raise InputError(f"The generator wrote {quote(odd[0])}, which an input can't hold.")
        inputs = [made] if reply.is_folder else [{"": content} for content in made.values()]
        inputs = _entries(made) if self.batch > 1 else inputs
        if reply.target.ending != "ok" or not made or len(inputs) < self.batch:
            ran = reply.target
            if made and ran.ending == "ok":
                ran = replace(ran, ending="limit", name=f"after {len(inputs)} of {{count}} inputs")
            return [DrawnInput(HuntInput({name: b""}), fault=generator_failure(ran))] * self.batch
        cases = (({name: f[""]}, False) if "" in f else (f, True) for f in inputs)
        return [DrawnInput(HuntInput(*case, not profile.mangle)) for case in cases]


def _entries(files: Mapping[str, bytes]) -> list[dict[str, bytes]]:
    """The files of each entry of a folder. An entry that is a file has the one name ""."""
    found: dict[str, dict[str, bytes]] = {}
    for path, content in files.items():
        top, _, inner = path.partition("/")
        found.setdefault(top, {})[inner] = content
    return list(found.values())


def _grammar_file(given: str, folder: Path) -> Path:
    path = (folder / Path(given).expanduser()).resolve()
    shipped = given.removeprefix("grammars/").removesuffix(".lark").lower()
    if not path.is_file() and shipped in SHIPPED:
        return shipped_grammar(shipped)
    if not path.is_file():
        raise InputError(
            f"grammar: there is no file {given}.",
            f"Give a path from the spec's folder, or one of: {', '.join(SHIPPED)}.",
        )
    # Otherwise a stranger's spec could make us read any of the user's files.
    if not path.is_relative_to(folder) and path.suffix != ".lark":
        raise InputError(f"grammar: {given} is outside the spec's folder, and is no .lark file.")
    return path
