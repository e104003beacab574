"""A Lark grammar, loaded and found fit to generate from."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from lark.exceptions import LarkError

from stress_stack.domain.errors import InputError, SpecError
from stress_stack.domain.prose import listed
from stress_stack.domain.suggestions import did_you_mean, quote
from stress_stack.hunt.generation.lexicon import Lexicon
from stress_stack.hunt.generation.odds import Odds
from stress_stack.hunt.generation.parsing import Parser
from stress_stack.hunt.generation.reading import Reader, text_of
from stress_stack.hunt.generation.symbols import ENDLESS, Kind, Symbol, in_order
from stress_stack.hunt.generation.trees import Node, Outliner
from stress_stack.spec.files import label_of, shipped_grammar

SHIPPED = ("json", "sql", "toml")
_MOST_TOKENS = 100_000
_WEIGHT = re.compile(r"^[ \t]*//[ \t]*weight[ \t]+(\w+)[ \t]+(\d*\.?\d+)[ \t]*(?::.*)?$", re.M)


class Grammar:
    def __init__(self, start: Symbol, ignored: list[Symbol], weights: Mapping[str, float]) -> None:
        self.start = start
        self.symbols = in_order(start)
        self.labelled = {symbol.label: symbol for symbol in self.symbols}
        self.names = sorted({symbol.name for symbol in self.symbols} - {""})
        self.lexicon = Lexicon(self.symbols, ignored)
        self._weights = weights
        self._odds: dict[tuple[tuple[str, float], ...], Odds] = {}

    def odds(self, weights: Mapping[str, float]) -> Odds:
        """With a profile's weights, which multiply the grammar's own."""
        key = tuple(weights.items())
        if key not in self._odds:
            for name in weights:
                if name not in self.names:
                    cause = f"The grammar has no {quote(name)} to weigh."
                    raise InputError(cause, did_you_mean(name, self.names))
            both = {name: self._weights.get(name, 1) * weights.get(name, 1) for name in self.names}
            odds = Odds(self.symbols, both)
            if weights and odds.sizes[self.start.order] > _MOST_TOKENS:
                banned = listed(name for name in self.names if not both[name])
                raise InputError(f"No input can do without {banned}.", "Give a weight above 0.")
            self._odds[key] = odds
        return self._odds[key]

    def accepts(self, text: str) -> bool:
        return self._parser.parse(text) is not None

    def tree_of(self, text: str) -> Node | None:
        derivation = self._parser.parse(text)
        return self.outliner.outline(derivation, text) if derivation else None

    @cached_property
    def outliner(self) -> Outliner:
        return Outliner(self.symbols, self.lexicon)

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self.symbols, self.lexicon)


def load_grammar(source: Path | str, start: str = "start") -> Grammar:
    """From a file or, given a string, the shipped grammar of that name."""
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
        cure = "Import from a file beside the grammar with a dot: %import .file.name"
        raise InputError(f"{label}: can't import from {error.filename}.", cure) from None
    except RecursionError:
        raise InputError(f"{label}: it imports itself, or nests too deeply.") from None
    # Lark also checks a grammar with plain assertions.
    except (LarkError, AssertionError, ValueError, re.error) as error:
        raise InputError(f"{label}: {str(error).strip() or 'Lark refuses it.'}") from None


def _read(path: Path, start: str) -> Grammar:
    text = text_of(path)
    reader = Reader(text, path)
    weights = {name: float(weight) for name, weight in _WEIGHT.findall(text)}
    for name in weights:
        if name not in reader.names:
            raise InputError(
                f"there is no {quote(name)} to weigh.", did_you_mean(name, reader.names)
            )
    grammar = Grammar(reader.start(start), reader.ignored, weights)
    sizes = grammar.odds({}).sizes
    if sizes[grammar.start.order] < ENDLESS:
        if sizes[grammar.start.order] > _MOST_TOKENS:
            raise InputError(f"its shortest input has more than {_MOST_TOKENS:,} tokens.")
        return grammar
    stuck = [symbol for symbol in grammar.symbols if symbol.name and sizes[symbol.order] == ENDLESS]
    if declared := [s.name for s in stuck if s.kind is Kind.TERMINAL and not s.pattern]:
        cure = "Give each a pattern, or use a generator command."
        raise InputError(f"no input can be made, as {listed(declared)} is only declared.", cure)
    raise InputError(
        f"no input can be made, as these never end: {listed((s.name for s in stuck), 6)}.",
        "Give the first of them an alternative that leads to none of them.",
    )
