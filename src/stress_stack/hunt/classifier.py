"""Decide whether a run of the target is a failure, of which kind, and whose fault it is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from stress_stack.hunt import stack_traces
from stress_stack.hunt.failure import HuntInput, InputFailure, InputFailureKind
from stress_stack.hunt.sandbox_server import Execution, ServerReply, StackFrame
from stress_stack.spec.hunt_keys import HuntKeys, TriageRule

_SHOWN_FRAMES = 12
_SHOWN_LINES = 40
_EXHAUSTED = ("RecursionError", "MemoryError")
"""When `compare` raises one of these, that does not show that the input is invalid."""
_OVERFLOW = re.compile(r"RecursionError|stack.overflow|call stack size")
_SHELL_NOTICE = re.compile(
    r"(Segmentation fault|Aborted|Killed|Bus error|Illegal instr|Floating p)"
)


@dataclass(frozen=True)
class FailureClassifier:
    hunt: HuntKeys

    def failure(self, reply: ServerReply, case: HuntInput) -> InputFailure | None:
        found = self._failure(reply, case)
        return found if found and self.rule(found).fault != "none" else None

    def rule(self, failure: InputFailure) -> TriageRule:
        text = f"{failure.kind}\n{failure.title}\n{failure.report}"
        rules = (rule for rule in self.hunt.rules if re.search(rule.match, text, re.MULTILINE))
        is_its_own = failure.kind is InputFailureKind.GENERATOR
        return next(rules, TriageRule(match=".", fault="generator" if is_its_own else "target"))

    def both_refuse(self, reply: ServerReply) -> bool:
        return bool(reply.other and self._refuses(reply.target) and self._refuses(reply.other))

    def _failure(self, reply: ServerReply, case: HuntInput) -> InputFailure | None:
        target, other = reply.target, reply.other
        if found := self._crash(target, case) or self._matched(target):
            return found
        if other and (found := self._crash(other, case)):
            what, title = f"{found.what} in compare", f"`compare` fails: {found.title}"
            return replace(found, what=what, title=title)
        if self._refuses(target):
            # No grammar has every rule of its language, so if both refuse, the input is invalid.
            is_wrong = case.valid and not (self.hunt.crashes_only or self.both_refuse(reply))
            return self._refusal(target, case) if is_wrong else None
        if other and other.name in _EXHAUSTED:
            return None
        if other and self._refuses(other):
            if self.hunt.crashes_only:
                return None
            said = other.message or _last_line(other.errors)
            title = f"it accepts what `compare` refuses: {said}".rstrip(": ")
            site = tuple(filter(None, [stack_traces.generalised(said)]))
            return InputFailure(
                InputFailureKind.DIFFERENCE, "accepted", site, "", _short(title), _report(other)
            )
        if reply.difference:
            sort, sentence = reply.difference
            return InputFailure(
                InputFailureKind.DIFFERENCE, "answer", (), sort, _short(sentence), sentence
            )
        return None

    def _refuses(self, outcome: Execution) -> bool:
        if outcome.ending != "status":
            return outcome.refusal
        expected = self.hunt.expected or (() if self.hunt.call else ("1",))
        if crash := stack_traces.uncaught(outcome.errors):
            return crash[0] in {re.split("[.:]", name)[-1] for name in expected}
        return outcome.name in expected

    def _crash(self, outcome: Execution, case: HuntInput) -> InputFailure | None:
        """A crash, a hang or the like, which is a failure even if the input is invalid."""
        name, report = outcome.name, _report(outcome)
        if found := stack_traces.sanitizer_report(outcome.errors):
            return self._by_stack(InputFailureKind.SANITIZER, found[0], found[0], found[1], report)
        if outcome.ending == "ok" or self._refuses(outcome):
            return None
        if outcome.ending == "raised":
            title = f"{name}: {outcome.message}"
            return self._by_stack(InputFailureKind.EXCEPTION, name, title, outcome.frames, report)
        if outcome.ending == "limit":
            return InputFailure(InputFailureKind.LIMIT, name, title=f"it {name}", report=report)
        if outcome.ending == "hang":
            stack = [f._replace(statement="") for f in stack_traces.looping_stack(outcome.errors)]
            loop = "".join(stack_traces.site_of(stack, 1))
            title = f"it does not end within {self.hunt.timeout} s{loop and ', looping in '}{loop}"
            return InputFailure(
                InputFailureKind.HANG, "", (), loop, title, _listing(stack) or report
            )
        if crash := stack_traces.uncaught(outcome.errors):
            title = f"{crash[0]}: {crash[1]}"
            return self._by_stack(InputFailureKind.EXCEPTION, crash[0], title, crash[2], report)
        kind = InputFailureKind.SIGNAL if outcome.ending == "signal" else InputFailureKind.STATUS
        title = (
            f"it dies of {name}"
            if kind is InputFailureKind.SIGNAL
            else f"it exits with status {name}"
        )
        if stack := stack_traces.python_stack(outcome.errors):
            return self._by_stack(kind, name, title, stack, report)
        return _by_last_line(kind, name, title, outcome, case)

    def _refusal(self, outcome: Execution, case: HuntInput) -> InputFailure:
        crash = stack_traces.uncaught(outcome.errors) if outcome.ending == "status" else None
        name, message, stack = crash or (outcome.name, outcome.message, outcome.frames)
        if not stack:
            return _by_last_line(
                InputFailureKind.REFUSED, name, "it refuses valid input", outcome, case
            )
        title = f"it refuses valid input, with {name}: {message}"
        return self._by_stack(InputFailureKind.REFUSED, name, title, stack, _report(outcome))

    def _matched(self, outcome: Execution) -> InputFailure | None:
        printed = f"{outcome.output}\n{outcome.errors}"
        for pattern in self.hunt.patterns:
            if found := re.search(pattern, printed, re.MULTILINE):
                line = printed[printed.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
                site, title = (stack_traces.generalised(found[0]),), _short(f"it prints {line!r}")
                return InputFailure(
                    InputFailureKind.PATTERN, pattern, site, "", title, _report(outcome)
                )
        return None

    def _by_stack(
        self,
        kind: InputFailureKind,
        what: str,
        title: str,
        stack: Sequence[StackFrame],
        report: str,
    ) -> InputFailure:
        site = stack_traces.site_of(stack, self.hunt.frames, bool(_OVERFLOW.search(title)))
        return InputFailure(kind, what, site, "", _short(title.rstrip(": ")), report)


def generator_failure(outcome: Execution) -> InputFailure:
    crash = stack_traces.uncaught(outcome.errors)
    endings = {
        "ok": "wrote nothing",
        "hang": "hangs",
        "status": f"exits with status {outcome.name}",
    }
    what = endings.get(outcome.ending, f"was stopped ({outcome.name})")
    site = stack_traces.site_of(crash[2], 1) if crash else ()
    title = f"the generator {what}: {_last_line(outcome.errors)}".rstrip(": ")
    return InputFailure(
        InputFailureKind.GENERATOR, what, site or (what,), "", _short(title), _report(outcome)
    )


def _by_last_line(
    kind: InputFailureKind, what: str, title: str, outcome: Execution, case: HuntInput
) -> InputFailure:
    """With no stack trace, the last line of stderr stands in for the site."""
    said = _last_line(outcome.errors)
    site = tuple(filter(None, [stack_traces.generalised(said, case.text)]))
    return InputFailure(
        kind, what, site, "", _short(f"{title}: {said}".rstrip(": ")), _report(outcome)
    )


def _last_line(text: str) -> str:
    lines = (line.strip() for line in reversed(text.splitlines()))
    return next((line for line in lines if line and not _SHELL_NOTICE.match(line)), "")


def _report(outcome: Execution) -> str:
    parts = [f"{outcome.name}: {outcome.message}"] if outcome.ending == "raised" else []
    parts.append(_listing(outcome.frames))
    for text in (outcome.errors, outcome.output):
        lines = [line[:300] for line in text.splitlines()]
        if len(lines) > 2 * _SHOWN_LINES:
            lines[_SHOWN_LINES:-_SHOWN_LINES] = ["[...]"]
        parts.append("\n".join(lines))
    return _storable("\n".join(filter(None, parts)))


def _listing(stack: Sequence[StackFrame]) -> str:
    return "\n".join(
        f"  {f.path.removeprefix('/testbed/')}:{f.line} in {f.function}: {f.statement}".rstrip(": ")
        for f in stack[:_SHOWN_FRAMES]
        if not f.path.startswith("/opt/hunt/")
    )


def _short(title: str) -> str:
    line = _storable(title).partition("\n")[0]
    return line if len(line) <= 160 else f"{line[:159]}…"


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
