"""The functions of a repository that are worth a hunt, and the spec for them. Nothing is run."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import PurePosixPath

from stress_stack.backends.fuzzer import FuzzEntry, is_reader
from stress_stack.backends.language import language, languages
from stress_stack.backends.language_choice import layout_or_bare, ranked_languages
from stress_stack.domain.files import Role
from stress_stack.environment.target import open_commit
from stress_stack.spec.loader import LoadedSpec

_CALL = re.compile(rb"\b(?:(\w+)(?:\.|::))?(\w+)\(")
_PLAIN = re.compile(r"\w[\w./-]*(::?[\w.]+)*", re.ASCII)


@dataclass(frozen=True)
class HuntProposal:
    name: str
    entry: FuzzEntry
    test_calls: int
    """How often the tests name it."""

    @property
    def keys(self) -> dict[str, str | list[str]]:
        entry = self.entry
        found: dict[str, str | list[str] | None] = {"call": entry.call}
        found |= {"expected": list(entry.expected), "round_trip": entry.round_trip}
        return {key: value for key, value in found.items() if value}


def propose_hunts(loaded: LoadedSpec) -> list[HuntProposal]:
    """The best first: fuzz targets, then readers, then what the tests use most."""
    source = open_commit(loaded)
    tree, folder = source.tree, source.choices.project
    found: list[tuple[FuzzEntry, int]] = []
    for name in (name for name in ranked_languages(tree, folder) if name in languages()):
        if fuzzer := language(name).fuzzer:
            layout = layout_or_bare(language(name), tree, folder)
            code = (path for path in tree if path.endswith(layout.source_suffixes))
            tests = (tree[path] for path in code if layout.role(path) is Role.TEST)
            named = [(owner, own) for text in tests for owner, own in _CALL.findall(text)]
            calls = Counter(own for _, own in named) + Counter(map(b".".join, named))
            public = {e.call: e for e in fuzzer.entries(tree, layout) if e.is_public}
            found += [(e, calls[e.name.encode()]) for e in public.values()]
    found.sort(key=lambda f: (not f[0].is_fuzz_target, not is_reader(f[0].name), -f[1]))
    taken = Counter(name.lower() for name in loaded.spec.hunts)
    proposals = []
    for entry, test_calls in found:
        is_nameless = entry.is_fuzz_target and not entry.name.startswith("Fuzz")
        words = PurePosixPath(entry.path).stem if is_nameless else entry.name
        name = re.sub(r"[^a-z0-9_]+", "-", words.lower()).strip("-") or "hunt"
        taken[name] += 1
        name += f"-{taken[name]}" * (taken[name] > 1)
        proposals.append(HuntProposal(name, entry, test_calls))
    return proposals


def spec_for(proposals: list[HuntProposal]) -> str:
    lines = ["hunts:"]
    for proposal in proposals:
        lines.append(f"  {proposal.name}:")
        for key, value in proposal.keys.items():
            text = (
                _scalar(value) if isinstance(value, str) else f"[{', '.join(map(_scalar, value))}]"
            )
            lines.append(f"    {key}: {text}")
    return "\n".join(lines) + "\n"


def _scalar(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else json.dumps(text, ensure_ascii=False)
