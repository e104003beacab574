"""The habits of a repository's tests: where they are, how they are named, and how they import."""

import re
from collections import Counter
from posixpath import basename, dirname

from stress_stack.backends.python.documents import decode, join
from stress_stack.backends.python.testgen.jobs import module_name
from stress_stack.backends.test_writer import FunctionUnderTest, WriterContext
from stress_stack.domain.files import Role

_CASE = re.compile(r"^class \w+\(.*TestCase\w*\)|^\s+self\.assert[A-Z]", re.MULTILINE)


class Style:
    def __init__(self, bench: WriterContext) -> None:
        self._texts = [decode(bench.tree.get(path, b"")) for path in _test_files(bench)]
        self.unittest = 2 * sum(bool(_CASE.search(text)) for text in self._texts) > len(self._texts)

    def alias(self, module: str) -> str | None:
        """The name under which the tests import this module whole; None if they import from it."""
        name = re.escape(module)
        whole = re.compile(rf"^import {name}(?: as (\w+))?\s*$", re.MULTILINE)
        parts = re.compile(rf"^from {name} import ", re.MULTILINE)
        aliases = Counter(
            found[1] or module for text in self._texts if (found := whole.search(text))
        )
        if aliases.total() > sum(bool(parts.search(text)) for text in self._texts):
            return aliases.most_common(1)[0][0]
        return None


def new_path(bench: WriterContext, target: FunctionUnderTest) -> str:
    """Beside the tests that run the module's code, and named like them."""
    files = _test_files(bench)
    module = module_name(target.symbol.path, bench.layout).rpartition(".")[2].strip("_")
    covering = Counter(bench.test_files[test] for test in target.tests)
    folders = Counter(map(dirname, files))
    model = max(
        files,
        key=lambda path: (module in basename(path), folders[dirname(path)], covering[path]),
        default=join(bench.layout.root, "tests/test_.py"),
    )
    stem = basename(model).removesuffix(".py")
    suffix = re.search(r"_(tests?|spec)$", stem)
    if suffix and not stem.startswith("test_"):
        form = f"{{}}{suffix[0]}.py"
    else:
        form = f"{stem.partition('_')[0] if '_' in stem else 'test'}_{{}}.py"
    name = f"{module}_generated"
    while (path := join(dirname(model), form.format(name))) in bench.tree.entries:
        name += "_more"
    return path


def _test_files(bench: WriterContext) -> list[str]:
    homes = set(bench.test_files.values())
    return sorted(p for p in homes if p.endswith(".py") and bench.layout.role(p) is Role.TEST)
