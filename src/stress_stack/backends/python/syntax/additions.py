"""Adding declarations to a module, in its own encoding and line ends."""

from dataclasses import dataclass, field

from stress_stack.backends.python.syntax import nodes
from stress_stack.backends.python.syntax.modules import Unit
from stress_stack.backends.python.syntax.parsing import Edit, spliced


@dataclass
class Additions:
    unit: Unit
    imports: list[str] = field(default_factory=list)
    declarations: list[str] = field(default_factory=list)
    exports: list[str] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    """All that the imports and declarations bind."""

    def applied(self) -> bytes:
        """New code goes last, where all of the module's names exist and no line number moves."""
        parsed = self.unit.parsed
        blocks = [*(["\n".join(self.imports)] if self.imports else []), *self.declarations]
        edits = self._listing()
        if self.exports and not edits:
            blocks.append(f"__all__ = list(__all__) + {self.exports!r}")
        if blocks:
            last = nodes.parts(parsed.root)[-1:]
            guards = [each for each in last if nodes.is_main_guard(parsed, each)]
            at = parsed.line_start(guards[-1].start_byte) if guards else len(parsed.source)
            at = at or len(parsed.source)
            above = parsed.source[:at].replace(b"\r", b"")
            breaks = len(above) - len(above.rstrip(b"\n"))
            text = "\n" * (3 - breaks if above else 0) + "\n\n\n".join(blocks) + "\n"
            edits.append(Edit(at, at, self._encoded(text + "\n\n" * (at < len(parsed.source)))))
        return spliced(parsed.source, edits)

    def _listing(self) -> list[Edit]:
        """The new names, put into a literal `__all__`."""
        lists = self.unit.export_lists
        if not self.exports or len(lists) != 1 or lists[0].type not in ("list", "tuple"):
            return []
        parsed, items = self.unit.parsed, nodes.parts(lists[0])
        if not items:
            return []
        last = items[-1]
        quote = "'" if parsed.text(last).endswith("'") else '"'
        gap = "\n" + parsed.indent(last.start_byte).decode() if parsed.starts_line(last) else " "
        text = "".join(f",{gap}{quote}{name}{quote}" for name in self.exports)
        return [Edit(last.end_byte, last.end_byte, self._encoded(text))]

    def _encoded(self, text: str) -> bytes:
        parsed = self.unit.parsed
        return text.encode(parsed.encoding, "backslashreplace").replace(b"\n", parsed.newline)
