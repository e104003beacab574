"""What an engine starts from: the tests' inputs, samples, older corpora and the code's literals."""

import codecs
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from posixpath import dirname

from stress_stack.backends.fuzzer import FuzzEntry
from stress_stack.domain.errors import InputError
from stress_stack.domain.files import Role, is_under
from stress_stack.domain.globs import matches_or_contains
from stress_stack.domain.prose import counted, listed, quote
from stress_stack.hunt.environment import HuntEnvironment
from stress_stack.hunt.fuzzing.corpus import LONGEST_INPUT
from stress_stack.hunt.hunted_call import HuntedCall
from stress_stack.store.trees import Mode, Tree

_MOST_SEEDS = 5000
_MOST_BYTES = 2**24
_MOST_PIECES = 1000
_MOST_FILES = 300
_CORPUS_FOLDER = re.compile(r"(?i)corpus|corpora|seeds|inputs|samples")
_DICTIONARY_WORD = re.compile(rb'(?m)^[\w@ =]*"(.+)"\s*$')
_NUMBER = re.compile(r"(?i)0x[0-9a-f_]+|[1-9][\d_]*")


@dataclass(frozen=True)
class Seeds:
    inputs: tuple[bytes, ...]
    literals: tuple[str | int, ...]
    """What the dictionary is made of."""
    account: str
    """Where the inputs are from, for the user."""


def seeds_of(environment: HuntEnvironment, call: HuntedCall, patterns: Sequence[str]) -> Seeds:
    targets = _fuzz_targets(environment, call)
    sources = {
        "the tests": call.recorded.inputs,
        "`samples`": tuple(_samples(environment, patterns)),
        "fuzz targets": tuple(_stored(environment, call, targets)),
    }
    if not call.recorded.inputs:
        sources["the tests' literals"] = tuple(_test_literals(environment, call.entry))
    whole = sorted({data for each in sources.values() for data in each}, key=lambda d: (len(d), d))
    pieces = sorted({piece for data in whole for piece in _pieces(data)}.difference(whole))
    inputs, size = [], 0
    for data in (*whole[:_MOST_SEEDS], *pieces[:: len(pieces) // _MOST_PIECES + 1]):
        if size + len(data) <= _MOST_BYTES:
            inputs.append(data)
            size += len(data)
    counts = [f"{counted(len(own), 'input')} from {name}" for name, own in sources.items() if own]
    literals = (*_dictionaries(environment, targets), *_literals(environment, call.entry))
    return Seeds(tuple(inputs), tuple(dict.fromkeys(literals)), listed(counts, 4) or "no input")


def _samples(environment: HuntEnvironment, patterns: Sequence[str]) -> Iterator[bytes]:
    """They need not be committed."""
    for pattern in patterns:
        wanted = pattern.removeprefix("./").rstrip("/")
        found = environment.checkout_files(partial(matches_or_contains, wanted))
        found = {path: entry for path, entry in found.items() if entry.mode is not Mode.LINK}
        contents = [environment.objects.get(entry.digest) for entry in found.values()]
        if not (short := [content for content in contents if len(content) <= LONGEST_INPUT]):
            raise InputError(
                f"samples: {quote(pattern)} matches no file{' of at most 1 MiB' * bool(found)}.",
                "Give a path from the repository's root, to files that git does not ignore. "
                "Links are not followed.",
            )
        yield from short


def _pieces(data: bytes) -> list[bytes]:
    """The paragraphs and lines of a text. Short inputs run faster, and mutate to more purpose."""
    return [] if b"\0" in data else [*re.split(rb"\r?\n\r?\n", data), *data.splitlines()]


def _fuzz_targets(environment: HuntEnvironment, call: HuntedCall) -> list[FuzzEntry]:
    """The repository's own that exercise the function."""
    entry, tree = call.entry, environment.source.tree
    if entry.is_fuzz_target:
        return [entry]
    marked = {
        path: tree[path]
        for path in tree
        if path.endswith(environment.layout.source_suffixes)
        and entry.short_name.encode() in tree[path]
        and re.search(rb"Fuzz|fuzz_target", tree[path])
    }
    found = (e for p in marked for e in call.fuzzer.entries_in(p, tree, environment.layout))
    return [each for each in found if each.is_fuzz_target and _names(each, entry, tree)]


def _names(target: FuzzEntry, entry: FuzzEntry, tree: Tree) -> bool:
    """A file of Go tests may hold the fuzz tests of many functions."""
    lines, own = tree[target.path].split(b"\n"), target.symbol
    code = lines[own.start - 1 : own.end] if own and target.name.startswith("Fuzz") else lines
    return entry.short_name.encode() in b"\n".join(code)


def _stored(
    environment: HuntEnvironment, call: HuntedCall, targets: Sequence[FuzzEntry]
) -> Iterator[bytes]:
    """Each tool has its own place for a corpus. All are near the target, most named after it."""
    tree = environment.source.tree
    for target in targets:
        home = dirname(target.path).removesuffix("/fuzz_targets")
        stem = PurePosixPath(target.path).stem
        for path in (path for path in tree if not home or is_under(path, (home,))):
            folders = PurePosixPath(path).relative_to(home).parts[:-1]
            is_corpus = any(map(_CORPUS_FOLDER.search, folders))
            is_its_own = target.name in folders or (is_corpus and stem in "/".join(folders))
            is_shared = is_corpus and len(folders) == 1 and "fuzz" in path.lower()
            if (is_its_own or is_shared) and len(tree[path]) <= LONGEST_INPUT:
                yield call.fuzzer.stored_input(tree[path])


def _dictionaries(environment: HuntEnvironment, targets: Sequence[FuzzEntry]) -> Iterator[str]:
    """In the format of libFuzzer and AFL."""
    tree = environment.source.tree
    homes = tuple(dirname(target.path).removesuffix("/fuzz_targets") for target in targets)
    for path in tree:
        if path.endswith(".dict") and ("" in homes or is_under(path, homes)):
            for word in _DICTIONARY_WORD.findall(tree[path]):
                yield codecs.escape_decode(word, "ignore")[0].decode("latin-1")


def _test_literals(environment: HuntEnvironment, entry: FuzzEntry) -> Iterator[bytes]:
    """For when no call was recorded: the texts in the tests that name the function."""
    tree, layout = environment.source.tree, environment.layout
    for path in (path for path in tree if path.endswith(layout.source_suffixes)):
        is_test = layout.role(path) is not Role.SOURCE
        if is_test and entry.short_name.encode() in tree[path]:
            texts = environment.language.syntax.vocabulary(tree[path]).texts
            yield from (text.encode(errors="ignore") for text in texts)


def _literals(environment: HuntEnvironment, entry: FuzzEntry) -> Iterator[str | int]:
    """Those of the function's own file come first, and then its neighbours'."""
    tree, layout, syntax = environment.source.tree, environment.layout, environment.language.syntax
    if not entry.path:
        return
    paths = sorted(
        (path for path in tree if layout.is_own_code(path) or path == entry.path),
        key=lambda path: (path != entry.path, dirname(path) != dirname(entry.path)),
    )
    for path in paths[:_MOST_FILES]:
        yield from sorted(syntax.vocabulary(tree[path]).texts)
        yield from (sign.decode() for sign in re.findall(rb"'([ -&(-~])'", tree[path]))
        for value in syntax.values(tree[path]):
            if value.is_number and (number := _NUMBER.match(value.text[:40])):
                yield int(number[0].replace("_", "").lower().removesuffix("0x") or "0", 0)
