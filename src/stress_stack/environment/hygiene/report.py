"""What hygiene did, for programs and for people."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stress_stack.backends.linter import LintFinding
from stress_stack.domain.prose import counted, listed

REPORT = "HYGIENE.md"


@dataclass(frozen=True)
class Reversal:
    path: str
    undone: str
    """Its "fixes", its "formatting", or both."""
    tests: tuple[str, ...]
    """Those that stopped passing in the run after which it was undone."""


@dataclass(frozen=True)
class Report:
    tool: str
    fixed: tuple[LintFinding, ...]
    """Their lines are those of the repository's own text."""
    suppressed: tuple[LintFinding, ...]
    remaining: tuple[LintFinding, ...]
    formatted: tuple[str, ...]
    unformatted: tuple[str, ...]
    reverted: tuple[Reversal, ...]
    left_alone: tuple[str, ...]
    tests: int
    format_version: int = 1

    def summary(self) -> str:
        reverted = f", {len(self.reverted)} reverted" if self.reverted else ""
        return (
            f"{counted(len(self.fixed), 'finding')} fixed, {len(self.suppressed):,} suppressed, "
            f"{len(self.remaining):,} remaining; "
            f"{counted(len(self.formatted), 'file')} formatted{reverted}"
        )

    def markdown(self) -> bytes:
        groups = (self.fixed, self.suppressed, self.remaining)
        counts = [Counter(finding.rule for finding in group) for group in groups]
        lines = [
            "# Hygiene",
            "",
            f"stress-stack formatted and linted this copy with {self.tool}: {self.summary()}.",
            f"What passed before ({counted(self.tests, 'test')}) passes after.",
            "A suppressed finding is still in the code: the linter's settings ignore it, by file.",
            "",
            "| Rule | Fixed | Suppressed | Remaining |",
            "|---|---|---|---|",
            *(
                f"| {rule} | {' | '.join(str(count[rule]) for count in counts)} |"
                for rule in sorted(set[str]().union(*counts))
            ),
            f"| All | {' | '.join(str(len(group)) for group in groups)} |",
            *_section(
                "Reverted, as tests stopped passing",
                [f"`{r.path}`, its {r.undone}: {listed(r.tests)}" for r in self.reverted],
            ),
            *_section("Kept from the formatter", [f"`{path}`" for path in self.unformatted]),
            *_section("Left alone, and not counted", [f"`{path}`" for path in self.left_alone]),
        ]
        return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def gone(before: Sequence[LintFinding], after: Iterable[LintFinding]) -> tuple[LintFinding, ...]:
    """Lines move, so findings are matched by file and rule, and by message where that is equal."""
    later = list(after)
    same = Counter((f.path, f.rule, f.message) for f in later)
    surplus = Counter((f.path, f.rule) for f in before) - Counter((f.path, f.rule) for f in later)
    found = []
    for finding in before:
        if same[key := (finding.path, finding.rule, finding.message)]:
            same[key] -= 1
        elif surplus[key[:2]]:
            surplus[key[:2]] -= 1
            found.append(finding)
    return tuple(found)


def _section(title: str, entries: Sequence[str]) -> list[str]:
    return ["", f"## {title}", "", *(f"- {entry}" for entry in entries)] if entries else []
