"""Load a Lark grammar as a graph of symbols, and check that inputs can be generated from it.

Lark reads the file and its imports. Its rules are taken as written: once compiled for a parser,
they no longer tell a list from recursion, and ten optional parts are a thousand alternatives.
"""

import re
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from lark import Tree
from lark import load_grammar as lark_loader
from lark.exceptions import LarkError

from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.prose import did_you_mean, listed, quote
from stress_stack.hunt.generation.earley import EarleyParser
from stress_stack.hunt.generation.lexicon import Lexicon
from stress_stack.hunt.generation.outline import OutlineNode, Outliner
from stress_stack.hunt.generation.patterns import TokenPattern
from stress_stack.hunt.generation.symbols import ENDLESS, GrammarSymbol, SymbolForm, in_order
from stress_stack.hunt.generation.weights import WeightedGrammar
from stress_stack.spec import files
from stress_stack.spec.files import label_of, shipped_grammar

SHIPPED = ("json", "sql", "toml")
_MOST_TOKENS = 100_000
_WEIGHT = re.compile(r"^[ \t]*//[ \t]*weight[ \t]+(\w+)[ \t]+(\d*\.?\d+)[ \t]*(?::.*)?$", re.M)
_MOST_SYMBOLS = 20_000
_LONGEST_TOKEN = 100_000
_BOUNDS = {"?": (0, 1), "*": (0, ENDLESS), "+": (1, ENDLESS)}
# Lark gives a grammar as written only through these private parts, which have no types.
_lark: Any = lark_loader

_Arguments = dict[str, GrammarSymbol]


class InputGrammar:
    def __init__(
        self, start: GrammarSymbol, ignored: list[GrammarSymbol], weights: Mapping[str, float]
    ) -> None:
        self.start = start
        self.symbols = in_order(start)
        self.labelled = {symbol.label: symbol for symbol in self.symbols}
        self.names = sorted({symbol.name for symbol in self.symbols} - {""})
        self.lexicon = Lexicon(self.symbols, ignored)
        self._weights = weights
        self._odds: dict[tuple[tuple[str, float], ...], WeightedGrammar] = {}

    def odds(self, weights: Mapping[str, float]) -> WeightedGrammar:
        """The grammar under a profile's weights, which multiply its own."""
        key = tuple(weights.items())
        if key not in self._odds:
            for name in weights:
                if name not in self.names:
                    cause = f"The grammar has no {quote(name)} to weigh."
                    raise InputError(cause, did_you_mean(name, self.names))
            both = {name: self._weights.get(name, 1) * weights.get(name, 1) for name in self.names}
            odds = WeightedGrammar(self.symbols, both)
            if weights and odds.sizes[self.start.order] > _MOST_TOKENS:
                banned = listed(name for name in self.names if not both[name])
                raise InputError(f"No input can do without {banned}.", "Give a weight above 0.")
            self._odds[key] = odds
        return self._odds[key]

    def accepts(self, text: str) -> bool:
        return self._parser.parse(text) is not None

    def tree_of(self, text: str) -> OutlineNode | None:
        derivation = self._parser.parse(text)
        return self.outliner.outline(derivation, text) if derivation else None

    @cached_property
    def outliner(self) -> Outliner:
        return Outliner(self.symbols, self.lexicon)

    @cached_property
    def _parser(self) -> EarleyParser:
        return EarleyParser(self.symbols, self.lexicon)


def load_grammar(source: Path | str, start: str = "start") -> InputGrammar:
    """Load a file or, given a string, the shipped grammar of that name."""
    if isinstance(source, str) and source not in SHIPPED:
        raise InputError(f"No grammar {quote(source)} is shipped.", did_you_mean(source, SHIPPED))
    path = shipped_grammar(source) if isinstance(source, str) else source
    label = label_of(path)
    if not path.is_file():
        raise InputError(f"{label}: no such grammar file.", f"Shipped are {', '.join(SHIPPED)}.")
    try:
        return _read(path, start)
    except SpecError as error:
        raise InputError(error.cause.replace("a spec has", "a grammar has")) from None
    except InputError as error:
        raise InputError(f"{label}: {error.cause}", error.cure) from None
    except FileNotFoundError as error:
        hint = "Import from a file beside the grammar with a dot: %import .file.name"
        raise InputError(f"{label}: can't import from {error.filename}.", hint) from None
    except RecursionError:
        raise InputError(f"{label}: it imports itself, or nests too deeply.") from None
    # Lark also checks a grammar with plain assertions.
    except (LarkError, AssertionError, ValueError, re.error) as error:
        raise InputError(f"{label}: {str(error).strip() or 'Lark refuses it.'}") from None


def _read(path: Path, start: str) -> InputGrammar:
    text = _text_of(path)
    reader = _LarkReader(text, path)
    weights = {name: float(weight) for name, weight in _WEIGHT.findall(text)}
    for name in weights:
        if name not in reader.names:
            raise InputError(
                f"there is no {quote(name)} to weigh.", did_you_mean(name, reader.names)
            )
    grammar = InputGrammar(reader.start(start), reader.ignored, weights)
    sizes = grammar.odds({}).sizes
    if sizes[grammar.start.order] < ENDLESS:
        if sizes[grammar.start.order] > _MOST_TOKENS:
            raise InputError(f"its shortest input has more than {_MOST_TOKENS:,} tokens.")
        return grammar
    stuck = [symbol for symbol in grammar.symbols if symbol.name and sizes[symbol.order] == ENDLESS]
    if declared := [s.name for s in stuck if s.kind is SymbolForm.TERMINAL and not s.pattern]:
        hint = "Give each a pattern, or use a generator command."
        raise InputError(f"no input can be made, as {listed(declared)} is only declared.", hint)
    raise InputError(
        f"no input can be made, as these never end: {listed((s.name for s in stuck), 6)}.",
        "Give the first of them an alternative that leads to none of them.",
    )


def _text_of(path: Path) -> str:
    return files.LINE_END.sub("\n", files.read(path).text)


def _beside(folder: object, name: str) -> tuple[str, str]:
    """Finds an import, so that it is decoded as the grammar itself is."""
    if not isinstance(folder, str) or not Path(folder, name).is_file():
        raise FileNotFoundError(name)
    return str(Path(folder, name)), _text_of(Path(folder, name))


class _LarkReader:
    def __init__(self, text: str, path: Path) -> None:
        read, _ = _lark.load_grammar(text, str(path), [_beside], False)
        terminals = _lark.Grammar([], read.term_defs, []).compile([], "*")[0]
        self._rules = {str(name): (params, tree) for name, params, tree, _ in read.rule_defs}
        self._defined = {str(terminal.name): terminal for terminal in terminals}
        self._named = {terminal.pattern: str(terminal.name) for terminal in terminals}
        self._made: dict[object, GrammarSymbol] = {}
        self._labels = Counter[str]()
        self._count = 0
        self._unread: list[tuple[GrammarSymbol, Any, _Arguments]] = []
        aliases = (
            alias for _, tree in self._rules.values() if tree for alias in tree.find_data("alias")
        )
        self.names = [*self._rules, *self._defined, *(alias.children[1].name for alias in aliases)]
        self.ignored = [self._terminal(str(name)) for name in read.ignore]

    def start(self, name: str) -> GrammarSymbol:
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
                rule.kind = SymbolForm.TERMINAL
            elif (
                body.name or body.kind not in (SymbolForm.CHOICE, SymbolForm.SEQUENCE) or arguments
            ):
                rule.parts = [body]
            else:
                rule.kind, rule.parts = body.kind, body.parts
        return start

    def _new(
        self, kind: SymbolForm, within: str, name: str = "", *parts: GrammarSymbol
    ) -> GrammarSymbol:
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
        return GrammarSymbol(kind, label, within, name, list(parts))

    def _rule(self, name: str, given: tuple[GrammarSymbol, ...]) -> GrammarSymbol:
        if (name, given) not in self._made:
            params, tree = self._rules[name]
            rule = self._made[name, given] = self._new(SymbolForm.SEQUENCE, name, name)
            self._unread.append((rule, tree, dict(zip(params, given, strict=True))))
        return self._made[name, given]

    def _terminal(self, name: str) -> GrammarSymbol:
        if name not in self._made:
            symbol = self._made[name] = self._new(SymbolForm.TERMINAL, name, name)
            if defined := self._defined.get(name):
                symbol.priority = defined.priority
                _give_pattern(symbol, defined.pattern)
        return self._made[name]

    def _literal(self, tree: Any, within: str) -> GrammarSymbol:
        pattern = getattr(_lark.PrepareLiterals(), tree.data)(*tree.children).children[0]
        if pattern in self._named:
            return self._terminal(self._named[pattern])
        if pattern not in self._made:
            self._made[pattern] = self._new(SymbolForm.TERMINAL, within)
            _give_pattern(self._made[pattern], pattern)
        return self._made[pattern]

    def _symbol(self, tree: Any, within: str, arguments: _Arguments) -> GrammarSymbol:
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
            return self._new(SymbolForm.SEQUENCE, within, str(rest[0].name), body)
        if tree.data in ("expr", "maybe"):
            repeat = self._new(
                SymbolForm.REPEAT, within, "", self._symbol(first, within, arguments)
            )
            repeat.low, repeat.high = _bounds(rest or ["?"], within)
            return repeat
        parts = [self._symbol(each, within, arguments) for each in tree.children]
        kind = SymbolForm.CHOICE if tree.data == "expansions" else SymbolForm.SEQUENCE
        return parts[0] if len(parts) == 1 else self._new(kind, within, "", *parts)


def _bounds(words: list[str], within: str) -> tuple[int, int]:
    low, high = _BOUNDS.get(words[0]) or (int(words[1]), int(words[-1]))
    if not 0 <= low <= high:
        raise InputError(f"{within} can't repeat from {low} to {high} times.")
    return low, high


def _give_pattern(symbol: GrammarSymbol, written: Any) -> None:
    what = symbol.name or quote(written.value)
    try:
        symbol.pattern = TokenPattern(written.to_regexp())
    except (re.error, OverflowError) as error:
        raise InputError(f"{what} is no pattern for Python's re: {error}.") from None
    if symbol.pattern.shortest > _LONGEST_TOKEN:
        raise InputError(f"{what} has at least {_LONGEST_TOKEN:,} characters, which is too many.")
    if written.type == "str" and not written.flags:
        symbol.literal = written.value
