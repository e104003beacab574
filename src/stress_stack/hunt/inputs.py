"""Where a hunt's inputs come from, and the profiles that shape them.

The rest of the hunt sees only an `InputSource`. To add a kind of source, write a class with that
protocol and choose it in `input_source`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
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
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.store.atomic import write_atomically

_NEWEST_EVOLVED = 3
_TOKENS_A_CYCLE = 240
_MOST_TURNS = 6
_GENERATOR_SECONDS = 60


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
        return _GeneratorCommand(environment, hunt, edits)
    path = _grammar_file(hunt.grammar, spec_folder)
    root = environment.source.repository.root
    name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    if name in edits:
        write_atomically(path := home / name, edits[name])
    return _GrammarSource(hunt, name, path)


def profiles_of(hunt: HuntKeys, state: HuntState) -> dict[str, InputProfile]:
    """The built-in, the evolved and the spec's own profiles, whether they are in use or not."""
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
    profiles = profiles_of(hunt, state)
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
    """The user's `generator`, run in the sandbox once for each input."""

    def __init__(
        self, environment: HuntEnvironment, hunt: HuntKeys, edits: Mapping[str, bytes]
    ) -> None:
        named, objects = environment.named_in([hunt.generator]), environment.objects
        self.grammar = None
        self.files = {p: edits.get(p, objects.get(e.digest)) for p, e in named.items()}
        self.digest = short_hash(*hunt.generator, ascii(self.files))
        entries = {p: replace(e, digest=objects.put(self.files[p])) for p, e in named.items()}
        # It runs on the built tree, since the build may be what makes the generator.
        process = environment.built(environment.source.base.commit, hunt, "the generator", entries)
        self._hunt = hunt
        self._sandboxes = HuntTarget(environment, hunt, process)

    def draw(self, seed: int, profile: InputProfile) -> DrawnInput:
        name, line = input_name(self._hunt), shell_line(self._hunt.generator)
        request = {
            "generate": line.replace("{seed}", str(seed)).replace("{profile}", profile.name),
            "wants_folder": "{dir}" in shell_line(self._hunt.run),
        }
        reply = self._sandboxes.ask(request, max(self._hunt.timeout, _GENERATOR_SECONDS))
        if reply.target.ending != "ok" or not reply.files:
            return DrawnInput(HuntInput({name: b""}), fault=generator_failure(reply.target))
        made = dict(sorted(files_from_json(reply.files).items()))
        files = made if reply.is_folder else {name: made.popitem()[1]}
        # These paths come from the sandbox, and will be written on this machine.
        if odd := [path for path in files if {"", ".", "..", ".git"} & {*path.lower().split("/")}]:
            raise InputError(f"The generator wrote {quote(odd[0])}, which an input can't hold.")
        return DrawnInput(HuntInput(files, reply.is_folder, not profile.mangle))

    def stop_sandboxes(self) -> None:
        self._sandboxes.stop_sandboxes()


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
