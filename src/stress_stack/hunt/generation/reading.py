"""From Lark's notation to symbols.

Lark reads the file and its imports. Its rules are taken as written: once compiled for a parser,
they no longer tell a list from recursion, and ten optional parts are a thousand alternatives.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from lark import Tree, load_grammar

from stress_stack.domain.errors import InputError
from stress_stack.domain.suggestions import did_you_mean, quote
from stress_stack.hunt.generation.patterns import Pattern
from stress_stack.hunt.generation.symbols import ENDLESS, Kind, Symbol
from stress_stack.spec import files

_MOST_SYMBOLS = 20_000
_LONGEST_TOKEN = 100_000
_BOUNDS = {"?": (0, 1), "*": (0, ENDLESS), "+": (1, ENDLESS)}
_lark: Any = load_grammar

_Arguments = dict[str, Symbol]


def text_of(path: Path) -> str:
    return files.LINE_END.sub("\n", files.read(path).text)


def _beside(folder: object, name: str) -> tuple[str, str]:
    """Finds an import, so that it is decoded as the grammar itself is."""
    if not isinstance(folder, str) or not Path(folder, name).is_file():
        raise FileNotFoundError(name)
    return str(Path(folder, name)), text_of(Path(folder, name))


class Reader:
    def __init__(self, text: str, path: Path) -> None:
        read, _ = _lark.load_grammar(text, str(path), [_beside], False)
        terminals = _lark.Grammar([], read.term_defs, []).compile([], "*")[0]
        self._rules = {str(name): (params, tree) for name, params, tree, _ in read.rule_defs}
        self._defined = {str(terminal.name): terminal for terminal in terminals}
        self._named = {terminal.pattern: str(terminal.name) for terminal in terminals}
        self._made: dict[object, Symbol] = {}
        self._labels = Counter[str]()
        self._count = 0
        self._unread: list[tuple[Symbol, Any, _Arguments]] = []
        aliases = (
            alias for _, tree in self._rules.values() if tree for alias in tree.find_data("alias")
        )
        self.names = [*self._rules, *self._defined, *(alias.children[1].name for alias in aliases)]
        self.ignored = [self._terminal(str(name)) for name in read.ignore]

    def start(self, name: str) -> Symbol:
        plain = [rule for rule, (params, _) in self._rules.items() if not params]
        if name not in plain:
            advice = did_you_mean(name, plain) if plain else "It has no rules at all."
            raise InputError(f"there is no rule {quote(name)} to start from.", advice)
        start = self._rule(name, ())
        while self._unread:
            rule, tree, arguments = self._unread.pop()
            # Lark keeps None for a rule that is only declared.
            body = self._symbol(tree, rule.name, arguments) if tree else None
            if body is None:
                rule.kind = Kind.TERMINAL
            elif body.name or body.kind not in (Kind.CHOICE, Kind.SEQUENCE) or arguments:
                rule.parts = [body]
            else:
                rule.kind, rule.parts = body.kind, body.parts
        return start

    def _new(self, kind: Kind, within: str, name: str = "", *parts: Symbol) -> Symbol:
        self._count += 1
        if self._count > _MOST_SYMBOLS:
            raise InputError(
                f"it has more than {_MOST_SYMBOLS:,} symbols.",
                "A template that passes itself ever larger arguments never ends.",
            )
        stem = name or f"{within}.part"
        self._labels[stem] += 1
        number = self._labels[stem]
        label = name if name and number == 1 else f"{stem}.{number}"
        return Symbol(kind, label, within, name, list(parts))

    def _rule(self, name: str, given: tuple[Symbol, ...]) -> Symbol:
        if (name, given) not in self._made:
            params, tree = self._rules[name]
            rule = self._made[name, given] = self._new(Kind.SEQUENCE, name, name)
            self._unread.append((rule, tree, dict(zip(params, given, strict=True))))
        return self._made[name, given]

    def _terminal(self, name: str) -> Symbol:
        if name not in self._made:
            symbol = self._made[name] = self._new(Kind.TERMINAL, name, name)
            if defined := self._defined.get(name):
                symbol.priority = defined.priority
                _give_pattern(symbol, defined.pattern)
        return self._made[name]

    def _literal(self, tree: Any, within: str) -> Symbol:
        pattern = getattr(_lark.PrepareLiterals(), tree.data)(*tree.children).children[0]
        if pattern in self._named:
            return self._terminal(self._named[pattern])
        if pattern not in self._made:
            self._made[pattern] = self._new(Kind.TERMINAL, within)
            _give_pattern(self._made[pattern], pattern)
        return self._made[pattern]

    def _symbol(self, tree: Any, within: str, arguments: _Arguments) -> Symbol:
        if not isinstance(tree, Tree):
            name = str(tree.name)
            is_rule = name in self._rules
            return arguments.get(name) or (
                self._rule(name, ()) if is_rule else self._terminal(name)
            )
        if tree.data in ("literal", "range"):
            return self._literal(tree, within)
        children: list[Any] = tree.children or [None]
        first, *rest = children
        if tree.data == "template_usage":
            given = tuple(self._symbol(each, within, arguments) for each in rest)
            passed = arguments.get(first.name)
            return self._rule(passed.name if passed else str(first.name), given)
        if tree.data == "alias":
            body = self._symbol(first, within, arguments)
            return self._new(Kind.SEQUENCE, within, str(rest[0].name), body)
        if tree.data in ("expr", "maybe"):
            repeat = self._new(Kind.REPEAT, within, "", self._symbol(first, within, arguments))
            repeat.low, repeat.high = _bounds(rest or ["?"], within)
            return repeat
        parts = [self._symbol(each, within, arguments) for each in tree.children]
        kind = Kind.CHOICE if tree.data == "expansions" else Kind.SEQUENCE
        return parts[0] if len(parts) == 1 else self._new(kind, within, "", *parts)


def _bounds(words: list[str], within: str) -> tuple[int, int]:
    low, high = _BOUNDS.get(words[0]) or (int(words[1]), int(words[-1]))
    if not 0 <= low <= high:
        raise InputError(f"{within} can't repeat from {low} to {high} times.")
    return low, high


def _give_pattern(symbol: Symbol, written: Any) -> None:
    what = symbol.name or quote(written.value)
    try:
        symbol.pattern = Pattern(written.to_regexp())
    except (re.error, OverflowError) as error:
        raise InputError(f"{what} is no pattern for Python's re: {error}.") from None
    if symbol.pattern.shortest > _LONGEST_TOKEN:
        raise InputError(f"{what} has at least {_LONGEST_TOKEN:,} characters, which is too many.")
    if written.type == "str" and not written.flags:
        symbol.literal = written.value
