"""Which symbol a line belongs to."""

from collections.abc import Iterable

from stress_stack.domain.symbols import Symbol


def owners(symbols: Iterable[Symbol], bodies_only: bool = False) -> dict[int, str]:
    """The id of the innermost symbol at each line of one file."""
    return {
        line: symbol.id
        for symbol in sorted(symbols, key=lambda symbol: (symbol.start, -symbol.end))
        for line in range(symbol.body_start if bodies_only else symbol.start, symbol.end + 1)
    }
