"""The words of a statement: its sections, from which each source puts together its own part."""

import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from stress_stack.domain.prose import listed
from stress_stack.domain.symbols import ChoiceKind, Example
from stress_stack.tasks.statement.commit_message import paragraphs
from stress_stack.tasks.statement.description import Description, InterfaceEntry
from stress_stack.tasks.statement.markdown import block, code, printable, quote
from stress_stack.tasks.validation_result import Disclosure

JUDGING_HEADING = "## How it is judged"
_MOST_TITLE = 100
_MOST_FILES = 8
_MOST_DOC_LINES = 200
_KINDS = {ChoiceKind.MESSAGE: "Text", ChoiceKind.ERROR: "Exception", ChoiceKind.NUMBER: "Number"}


@dataclass(frozen=True)
class StatementDraft:
    """All that is known of a task. Each section yields Markdown paragraphs, or none."""

    language: str
    """For code fences."""
    description: Description
    test_program: str = ""

    @property
    def disclosure(self) -> Disclosure:
        return self.description.facts.disclosure

    def statement(self, opening: Iterable[str]) -> str:
        """The source's own part, and then the sections with which every statement ends."""
        return "\n\n".join([*opening, *self._values(), *self._notes(), *self._judging()]) + "\n"

    def ticket(self, *remarks: str) -> Iterator[str]:
        """The usual opening. `remarks` follow the author's own words."""
        yield from self.summary()
        yield from remarks
        yield from self.documentation()
        yield from self.interface()
        yield from self.examples()

    def summary(self) -> Iterator[str]:
        """The title, and what the change's author said of it."""
        title, *rest = self.description.summary
        if len(title) > _MOST_TITLE:
            rest.insert(0, title)
            title = textwrap.shorten(title, _MOST_TITLE, placeholder="…")
        yield f"# {printable(self._capitalised(title)) or self._fallback_title()}"
        yield from map(printable, rest)

    def documentation(self) -> Iterator[str]:
        passages, pages = self.description.documentation, self.description.facts.given_docs
        if passages or pages:
            yield "## Behaviour"
        if passages:
            yield "The project's changelog or documentation is to say:"
            yield from map(quote, passages)
        if pages:
            yield f"These pages already describe what is wanted: {_files(pages)}."

    def examples(self) -> Iterator[str]:
        """Each is a program of its own, or the body of a test."""
        disclosure = self.disclosure
        if disclosure.examples or disclosure.test_files:
            yield "## Examples"
        for number, shown in enumerate(disclosure.examples):
            yield "So should this:" if number else "This should succeed:"
            yield block(_program(shown.example), self.language)
            if "\n" in shown.failure:
                yield f"Now it fails with:\n\n{block(shown.failure, 'text')}"
            elif shown.failure:
                yield f"Now it fails with {code(shown.failure)}."
        if files := disclosure.test_files:
            where = f"Tests in {_files(files)}"
            if disclosure.has_documented_examples:
                where += ", some of which are examples in the documentation,"
            yield f"{where} show what is wanted. They fail now, and must pass."

    def interface(self) -> Iterator[str]:
        entries = self.description.interface
        stubs = [entry for entry in entries if entry.is_stub]
        is_brief = sum(entry.doc.count("\n") for entry in stubs) > _MOST_DOC_LINES
        if entries:
            yield "## Interface"
        if is_brief:
            yield "Those that are not implemented yet have their full documentation in the code."
        for entry in entries:
            place = f"{code(entry.symbol.shown_name)} in {code(entry.symbol.path)}"
            if entry.is_stub:
                yield f"{place} is declared, but not implemented:"
                yield from self.declaration(entry, is_brief)
            elif entry.has_new_signature:
                yield f"{place} is to be declared so:"
                yield from self.declaration(entry)
            else:
                yield f"The documentation of {place} is to say:"
                yield block(entry.doc, "text")

    def declaration(self, entry: InterfaceEntry, is_brief: bool = False) -> Iterator[str]:
        yield block(entry.symbol.signature, self.language)
        if is_brief:
            yield from map(quote, paragraphs(entry.doc)[:1])
        elif entry.doc.strip():
            yield block(entry.doc, "text")

    def _values(self) -> Iterator[str]:
        if self.disclosure.values:
            yield "## Exact values"
            yield "The tests depend on these. A text is given as in code, with `{}` for a value."
        items: dict[tuple[str, ChoiceKind, str], list[str]] = {}
        for each in self.disclosure.values:
            apart = each.value if each.kind is ChoiceKind.MESSAGE else ""
            items.setdefault((each.place, each.kind, apart), []).append(code(each.value))
        lines = []
        for (place, kind, _), values in sorted(items.items(), key=lambda item: item[0][0]):
            what = _KINDS[kind] + "s" * (len(values) > 1) + (place and f" in {code(place)}")
            lines.append(f"- {what}: {', '.join(values)}")
        if lines:
            yield "\n".join(lines)

    def _notes(self) -> Iterator[str]:
        facts, notes = self.description.facts, []
        declared = " ".join(entry.symbol.signature for entry in self.description.interface)
        if names := [name for name in facts.names if name not in declared]:
            notes.append(f"The tests use these new names: {', '.join(map(code, names))}.")
        if facts.libraries:
            notes.append(f"These libraries are installed for it: {_files(facts.libraries)}.")
        if facts.data_files:
            notes.append(f"The project's data has to change too: {_files(facts.data_files)}.")
        if tests := self.disclosure.contradicted:
            notes.append(
                "These tests expect the old behaviour, so the change is meant to break them, and "
                f"they don't count: {', '.join(map(code, tests))}."
            )
        if self.test_program:
            notes.append(f"The command {code(self.test_program)} runs the tests.")
        if facts.optional:
            notes.append(
                f"Nothing checks these, so you may leave them out: {_files(facts.optional)}."
            )
        if notes:
            yield "## Notes"
            yield "\n".join(f"- {note}" for note in notes)

    def _judging(self) -> Iterator[str]:
        yield JUDGING_HEADING
        yield (
            "The project's tests are run on your change, and all that passed before must still "
            "pass. Tests that you can't see may try other values than those shown. Changes to "
            "tests, or to the test runner's settings, are discarded, and code that reads the "
            "tests is not accepted."
        )
        if self.description.facts.has_inline_tests:
            yield (
                "Some of the tests are put into the source files, where they can use private "
                "names. So don't move or rename the files and definitions that exist."
            )

    def _capitalised(self, title: str) -> str:
        """Unless its first word is a name in the code."""
        first = title.partition(" ")[0]
        symbols = (symbol for file in self.description.fix.files for symbol in file.new_symbols)
        is_name = any(first == symbol.name.rpartition(".")[2] for symbol in symbols)
        is_word = first.isalpha() and first.islower() and not is_name
        return title[0].upper() + title[1:] if is_word else title

    def _fallback_title(self) -> str:
        if stubs := self.description.facts.stubs:
            return f"Implement {code(stubs[0].shown_name)}"
        # Finding the place is part of the task, so only a name that a symptom shows is given.
        shown = " ".join(each.example.code for each in self.disclosure.examples)
        for part in self.description.fix.symbol.split("."):
            if part and f"{part}(" in shown:
                return f"Fix the behaviour of {code(part)}"
        return "Fix the wrong behaviour shown below"


def _program(example: Example) -> str:
    pieces = ("\n".join(example.imports), "\n".join(example.definitions), example.code)
    return "\n\n".join(filter(None, pieces))


def _files(names: Iterable[str]) -> str:
    return listed(map(code, names), _MOST_FILES)
