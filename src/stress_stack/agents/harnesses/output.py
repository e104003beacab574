"""Reading a harness's output: its report, its cost, and whether it failed."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from stress_stack.domain.logs import cause_line
from stress_stack.domain.text import decode
from stress_stack.spec.agent_keys import Harness, ReportKeys

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class HarnessOutput:
    report: str
    failure: str
    """Why the harness did not do its job; empty if it did. A missing report is not counted."""
    cost: float | None
    """In dollars, as the harness reported it."""


def read_harness_output(
    harness: Harness, status: int, stdout: bytes, stderr: bytes, report_file: bytes | None
) -> HarnessOutput:
    """`report_file` is the content of REPORT_FILE in the scratch folder, if it was written."""
    answer = harness.report
    out, err = _text(stdout), _text(stderr)
    # If the harness wrote the report file, that takes precedence over what it printed.
    text = out if report_file is None else _text(report_file)
    if report_file is None and answer.source == "file" and (answer.expect or _documents(out)):
        text = ""
    is_structured = answer.fields or answer.cost_field or answer.error_field or answer.expect
    documents = _documents(text) if is_structured else []
    report = _report(answer, documents) if documents and answer.fields else text
    failure = _failure(answer, documents, report, f"{out}\n{err}")
    if status:
        said = failure if failure and documents else _last_line(err) or _last_line(out)
        # Node.js ends a stack trace with its own version.
        said = cause_line(err) if said.startswith("Node.js v") else said
        failure = f"it exited with {status}" + (f": {said}" if said else "")
    return HarnessOutput(report.strip(), failure, _cost(answer, documents))


def _report(answer: ReportKeys, documents: Sequence[object]) -> str:
    found = (_at(document, path) for path in answer.fields for document in reversed(documents))
    return next((text for text in found if isinstance(text, str) and text.strip()), "")


def _failure(answer: ReportKeys, documents: Sequence[object], report: str, output: str) -> str:
    last = documents[-1] if documents else None
    if answer.error_field and (error := _at(last, answer.error_field)):
        said = _at(error, "message") or _at(error, "data.message") or error
        return _last_line(report if said is True else str(said)) or "it reported an error"
    for path, _, wanted in (rule.partition("=") for rule in answer.expect):
        value = _at(last, path)
        if (given := value if isinstance(value, str) else json.dumps(value)) != wanted:
            return f"its {path} is {given[:100] or 'empty'}, not {wanted}"
    marked = (line for line in output.splitlines() if line.startswith(answer.failure_marks))
    return _last_line(next(marked, ""))


def _cost(answer: ReportKeys, documents: Sequence[object]) -> float | None:
    found = [_at(document, answer.cost_field) for document in documents if answer.cost_field]
    costs = [cost for cost in found if isinstance(cost, int | float) and 0 <= cost < math.inf]
    return float(sum(costs)) if costs else None


def _documents(text: str) -> list[object]:
    """Each JSON object that starts a line. Harnesses print notices around their JSON."""
    decoder, end = json.JSONDecoder(), 0
    documents: list[object] = []
    for start in re.finditer(r'^(\{(?=\s*")|\[(?=\s*\{))', text, re.MULTILINE):
        if start.start() < end:
            continue
        try:
            document, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            end = error.pos
        except (ValueError, RecursionError):
            break
        else:
            documents += document if isinstance(document, list) else [document]
    return documents


def _at(value: object, path: str) -> object:
    for name in path.split("."):
        if isinstance(value, list) and re.fullmatch(r"-?[0-9]{1,9}", name):
            value = value[int(name)] if -len(value) <= int(name) < len(value) else None
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def _text(content: bytes) -> str:
    return _COLOUR.sub("", decode(content)).replace("\r\n", "\n")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2].strip()[:300]
