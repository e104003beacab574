"""The words of a statement: its sections, from which each source puts together its own part."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from stress_stack.domain.symbols import Example
from stress_stack.tasks.candidate import TargetTests
from stress_stack.tasks.statement.description import Description, InterfaceEntry
from stress_stack.tasks.statement.markdown import block, code, printable, quote
from stress_stack.tasks.statement.symptoms import Symptom

JUDGING_HEADING = "## How it is judged"
_MOST_TITLE = 100


@dataclass(frozen=True)
class StatementDraft:
    """All that is known of a task. Each section yields Markdown paragraphs, or none."""

    language: str
    """For code fences."""
    description: Description
    symptoms: Sequence[Symptom]

    @property
    def are_tests_visible(self) -> bool:
        return self.description.change.policy.target_tests is TargetTests.VISIBLE

    def statement(self, opening: Iterable[str]) -> str:
        """The source's own part, and then the sections with which every statement ends."""
        return "\n\n".join([*opening, *self._demands(), *self._judging()]) + "\n"

    def ticket(self, *remarks: str) -> Iterator[str]:
        """The usual opening. `remarks` follow the author's own words."""
        yield from self.summary()
        yield from remarks
        yield from self.documentation()
        yield from self.examples()
        yield from self.interface()

    def summary(self) -> Iterator[str]:
        """The title, and what the change's author said of it."""
        title, *paragraphs = self.description.summary
        if len(title) > _MOST_TITLE:
            paragraphs.insert(0, title)
            title = textwrap.shorten(title, _MOST_TITLE, placeholder="…")
        yield f"# {printable(self._capitalised(title)) or self._fallback_title()}"
        yield from map(printable, paragraphs)

    def documentation(self) -> Iterator[str]:
        if passages := self.description.documentation:
            yield "The project's documentation is to say:"
            yield from map(quote, passages)

    def examples(self) -> Iterator[str]:
        """The symptoms, with those that fail alike in one block."""
        if self.symptoms:
            yield "## What should happen, and what happens now"
        alike: dict[str, list[Example]] = {}
        for symptom in self.symptoms:
            examples = alike.setdefault(symptom.message, [])
            examples += [symptom.example] if symptom.example else []
        for message, examples in alike.items():
            if examples:
                is_whole = all(example.stands_alone for example in examples)
                yield "This should succeed:" if is_whole else "This part of a test should succeed:"
                imports = "\n".join(dict.fromkeys(line for e in examples for line in e.imports))
                above = "\n".join(dict.fromkeys(text for e in examples for text in e.definitions))
                pieces = filter(None, [imports, above, *(example.code for example in examples)])
                yield block("\n\n".join(pieces), self.language)
            lead = "Now it fails with" if examples else "A test fails with"
            is_short = "\n" not in message
            yield f"{lead} {code(message)}." if is_short else f"{lead}:\n\n{block(message, 'text')}"

    def interface(self) -> Iterator[str]:
        if self.description.interface:
            yield "## Interface"
        for entry in self.description.interface:
            state = "is declared, with an empty body" if entry.is_stub else "is to become"
            yield f"{code(entry.symbol.shown_name)} in {code(entry.symbol.path)} {state}:"
            yield from self.declaration(entry)

    def declaration(self, entry: InterfaceEntry) -> Iterator[str]:
        yield block(entry.symbol.signature, self.language)
        if entry.doc.strip():
            yield block(entry.doc, "text")

    def _demands(self) -> Iterator[str]:
        facts = self.description.facts
        declared = " ".join(entry.symbol.signature for entry in self.description.interface)
        if names := [name for name in facts.names if name not in declared]:
            yield f"The tests use these new names: {', '.join(map(code, names))}."
        if facts.texts:
            yield "## Exact text"
            yield "The tests depend on this wording, or on these patterns:"
            yield "\n".join(f"- {code(text)}" for text in facts.texts)

    def _judging(self) -> Iterator[str]:
        yield JUDGING_HEADING
        is_open = self.are_tests_visible
        which = "The project's tests" if is_open else "Tests that you can't see"
        general = "" if is_open else " They may try other values than those shown here."
        yield (
            f"{which} are run on your change, and all that passed before must still pass.{general} "
            "Changes to tests, or to the test runner's settings, are discarded."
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
        shown = " ".join(symptom.example.code for symptom in self.symptoms if symptom.example)
        for part in self.description.fix.symbol.split("."):
            if part and f"{part}(" in shown:
                return f"Fix the behaviour of {code(part)}"
        return "Fix the wrong behaviour shown below"
