"""Empty declarations that let a change's tests compile before the change is made."""

from collections.abc import Iterator, Sequence

from stress_stack.domain.files import Files, Layout, Role
from stress_stack.domain.symbols import Symbol
from stress_stack.syntax.additions import Choice, Versions
from stress_stack.syntax.bodies import settled
from stress_stack.syntax.dialect import Dialect
from stress_stack.syntax.grafting import functions_in, insertions
from stress_stack.syntax.items import Item
from stress_stack.syntax.outline import as_symbol
from stress_stack.syntax.protocol import Scaffold
from stress_stack.syntax.signatures import widened
from stress_stack.syntax.tree import Edit, spliced


def scaffold(
    dialect: Dialect, before: Files, after: Files, layout: Layout, tests: Sequence[str]
) -> Scaffold:
    def is_source(path: str) -> bool:
        return path.endswith(dialect.suffixes) and layout.role(path) is Role.SOURCE

    sources = {path: before[path] for path in before if is_source(path)}
    tests = [path for path in tests if path in after and path.endswith(dialect.suffixes)]
    paths = sorted({*sources, *filter(is_source, after)}) if tests else []
    changed = [path for path in paths if sources.get(path) != after.get(path) or path in tests]
    files = [Versions.of(dialect, path, before, after) for path in changed]
    choice = Choice(dialect, files, {path: (before.get(path, b""), after[path]) for path in tests})
    edits: dict[str, list[Edit]] = {file.path: [] for file in files}
    for file in files:
        for old, new in list(widened(dialect, file, choice.asked, sources)):
            choice.keep(file, old, new)
            edits[file.path] += _parameters(file, old, new)
    choice.complete()
    added = {
        item: file.new
        for file in files
        for holder in file.twins
        for item in holder.members
        if item in file.chosen
    }
    symbols: list[Symbol] = []
    for file in files:
        if file.chosen:
            edits[file.path] += insertions(dialect, file)
            symbols += _stubs(dialect, file)
        for new, old in file.twins.items():
            if new.public and not old.public and choice.is_wanted(new):
                edits[file.path] += dialect.items.publish(file.old, old)
        edits[file.path] += dialect.items.adapt(file.old, added)
    written = {
        file.path: settled(dialect, file.path, file.old, spliced(file.old.source, edits[file.path]))
        for file in files
        if edits[file.path]
    }
    return Scaffold(written, tuple(symbols))


def _parameters(file: Versions, old: Item, new: Item) -> Iterator[Edit]:
    if old.parameters and new.parameters:
        yield Edit(old.parameters.start_byte, old.parameters.end_byte, file.new.raw(new.parameters))


def _stubs(dialect: Dialect, file: Versions) -> list[Symbol]:
    leaves = (
        item for item in file.new_root.descendants() if item in file.chosen and not item.members
    )
    found = (
        each for item in leaves if not item.text for each in functions_in(dialect, file.new, item)
    )
    return list(dict.fromkeys(as_symbol(file.path, file.new, each) for each in found))
