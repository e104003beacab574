"""Where code has a symbol's name and the graph has no edge: the calls that it may have missed."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from stress_stack.backends.language import language
from stress_stack.domain.files import Files
from stress_stack.domain.symbols import EdgeKind, Graph, Symbol, SymbolKind
from stress_stack.knowledge.index.spans import owners

_WORD = re.compile(r"""(\.|::|->|["'`])?([\w$]+)(\s*[(<])?""")
"""With the signs around it that a use of a method has, and a variable of the same name lacks."""
# The graph has the private member `#size` of a JavaScript class as `_size`.
_PRIVATE = re.compile(r"(?<=\.)#")


def last_name(symbol: str) -> str:
    """What code calls it by: `size` for `a.py::Box.size#setter`."""
    return symbol.partition("::")[2].rpartition(".")[2].partition("#")[0]


def mentions(graph: Graph, files: Files) -> Iterator[tuple[str, str, int]]:
    """Each name, with the symbol or file that has it, and the line. Strings count too."""
    names = {last_name(symbol.id) for symbol in graph.symbols}
    unqualified = {last_name(s.id) for s in graph.symbols if s.kind is not SymbolKind.METHOD}
    ids = {symbol.id for symbol in graph.symbols}
    symbols: dict[str, list[Symbol]] = defaultdict(list)
    for symbol in graph.symbols:
        symbols[symbol.path].append(symbol)
    drawn: dict[str, Counter[tuple[int, str]]] = defaultdict(Counter)
    for edge in graph.edges:
        if edge.kind in (EdgeKind.CALLS, EdgeKind.INHERITS):
            drawn[edge.source.partition("::")[0]][edge.line, last_name(edge.target)] += 1
    for file in graph.files:
        source, owner = files[file.path], owners(symbols[file.path])
        found = Counter(
            (number, word)
            for number, line in enumerate(source.decode(errors="replace").split("\n"), 1)
            for before, word, after in _WORD.findall(_PRIVATE.sub("_", line))
            if word in names
            and (before or after or word in unqualified or f"{owner.get(number)}.{word}" in ids)
        )
        found -= drawn[file.path] + _definitions(symbols[file.path], found)
        if found:
            lines = frozenset(number for number, _ in found)
            code = language(file.language).syntax.code_lines(source, lines)
            yield from ((name, owner.get(n, file.path), n) for n, name in found if n in code)


def _definitions(
    symbols: list[Symbol], found: Counter[tuple[int, str]]
) -> Counter[tuple[int, str]]:
    own: Counter[tuple[int, str]] = Counter()
    for symbol in symbols:
        name = last_name(symbol.id)
        heading = range(symbol.start, max(symbol.start, symbol.body_start) + 1)
        own.update([(line, name) for line in heading if (line, name) in found][:1])
    return own
