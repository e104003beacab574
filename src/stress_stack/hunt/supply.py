"""Where inputs come from: a grammar, or the user's generator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.domain.errors import InputError
from stress_stack.domain.suggestions import did_you_mean, quote
from stress_stack.hunt.failure import Case, Failure, short_hash
from stress_stack.hunt.generation import (
    PROFILES,
    SHIPPED,
    Grammar,
    Profile,
    Sample,
    generate,
    load_grammar,
)
from stress_stack.hunt.ground import Ground, file_name, shell_line
from stress_stack.hunt.judging import generator_failure
from stress_stack.hunt.state import State
from stress_stack.hunt.subject import Subject
from stress_stack.spec.files import shipped_grammar
from stress_stack.spec.hunt_keys import HuntKeys
from stress_stack.store.atomic import write_atomically

_NEWEST_EVOLVED = 3
_TOKENS_A_CYCLE = 240
_MOST_TURNS = 6
_GENERATOR_SECONDS = 60


@dataclass(frozen=True)
class Drawn:
    case: Case
    sample: Sample | None = None
    fault: Failure | None = None
    """The generator failed, and `case` is empty."""


class Supply:
    """One version of the generator."""

    def __init__(
        self,
        ground: Ground,
        hunt: HuntKeys,
        spec_folder: Path,
        home: Path,
        edits: Mapping[str, bytes],
    ) -> None:
        """`edits` replace the user's files. An edited grammar is put in `home`, to be loaded."""
        self._hunt = hunt
        self.grammar: Grammar | None = None
        if hunt.grammar:
            path = _grammar_file(hunt.grammar, spec_folder)
            root = ground.source.repository.root
            name = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
            if name in edits:
                write_atomically(path := home / name, edits[name])
            self.grammar = load_grammar(path, hunt.start)
            self.files = {name: path.read_bytes()}
        else:
            named, objects = ground.named_in([hunt.generator]), ground.objects
            self.files = {p: edits.get(p, objects.get(e.digest)) for p, e in named.items()}
            laid = {p: replace(e, digest=objects.put(self.files[p])) for p, e in named.items()}
            # On the built tree, since the build may be what makes the generator.
            process = ground.built(ground.source.base.commit, hunt, "the generator", laid)
            self._runner = Subject(ground, hunt, process)
        self.digest = short_hash(*hunt.generator, ascii(self.files))

    def draw(self, seed: int, profile: Profile) -> Drawn:
        name = file_name(self._hunt)
        if self.grammar:
            sample = generate(self.grammar, seed, profile)
            return Drawn(Case({name: sample.text.encode()}, False, sample.valid), sample)
        line = shell_line(self._hunt.generator)
        request = {
            "generate": line.replace("{seed}", str(seed)).replace("{profile}", profile.name),
            "wants_folder": "{dir}" in shell_line(self._hunt.run),
        }
        reply = self._runner.ask(request, max(self._hunt.timeout, _GENERATOR_SECONDS))
        if reply.target.ending != "ok" or not reply.files:
            return Drawn(Case({name: b""}), fault=generator_failure(reply.target))
        made = {path: text.encode("latin-1") for path, text in sorted(reply.files.items())}
        files = made if reply.is_folder else {name: made.popitem()[1]}
        # They come from the sandbox, and are to be written on this machine.
        if odd := [path for path in files if {"", ".", "..", ".git"} & {*path.lower().split("/")}]:
            raise InputError(f"The generator wrote {quote(odd[0])}, which an input can't hold.")
        return Drawn(Case(files, reply.is_folder, not profile.mangle))

    def rest(self) -> None:
        if self.grammar is None:
            self._runner.rest()


def profiles_of(hunt: HuntKeys, state: State) -> dict[str, Profile]:
    """Every one that there is, in use or not."""
    evolved = {stored["name"]: Profile(**stored) for stored in state.profiles}
    profiles = PROFILES | evolved
    for name, keys in hunt.profiles.items():
        changes = {key: value for key, value in keys if value not in (None, {})}
        profiles[name] = replace(PROFILES.get(name, PROFILES["full"]), name=name, **changes)
    for name, profile in profiles.items():
        own = hunt.profiles[name].weights if name in hunt.profiles else {}
        profiles[name] = replace(profile, weights={**profile.weights, **hunt.weights, **own})
    return profiles


def profiles_in_use(hunt: HuntKeys, state: State) -> list[Profile]:
    profiles = profiles_of(hunt, state)
    if unknown := next((name for name in hunt.only_profiles if name not in profiles), None):
        raise InputError(
            f"only_profiles: there is no {quote(unknown)}.", did_you_mean(unknown, profiles)
        )
    # A generator knows only the profiles that its author gave it.
    own = hunt.profiles if hunt.generator and hunt.profiles else {**PROFILES, **hunt.profiles}
    evolved = [stored["name"] for stored in state.profiles[-_NEWEST_EVOLVED:] if hunt.grammar]
    return [profiles[name] for name in hunt.only_profiles or (*own, *evolved)]


def turns(hunt: HuntKeys, profiles: list[Profile]) -> list[Profile]:
    """The cycle in which seeds are dealt. Small inputs are cheap, so they get more turns."""
    shares = [max(1, _TOKENS_A_CYCLE // each.max_size) if hunt.grammar else 1 for each in profiles]
    pairs = list(zip(profiles, shares, strict=True))
    return [each for turn in range(_MOST_TURNS) for each, share in pairs if share > turn]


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
    # Else a stranger's spec could have any of the user's files read.
    if not path.is_relative_to(folder) and path.suffix != ".lark":
        raise InputError(f"grammar: {given} is outside the spec's folder, and is no .lark file.")
    return path
