"""Reading the two formats that most test frameworks can write: JUnit XML and TAP."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

_OUTCOMES = {"failure": "failed", "error": "failed", "skipped": "skipped"}
# Frameworks copy these from a test's output, and XML can't hold them.
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0*1[bB]|0*27);")
_RESULT = re.compile(
    r"( *)(not )?ok\b *(\d*) *(?:- )?(.*?)(?: *(?<!\\)# *(?i:(skip|todo))\S* *(.*))?"
)
_PLAN = re.compile(r"1\.\.(\d+)\b.*")
# `prove --verbose` names each file before that file's TAP.
_FILE = re.compile(r"(\S+\.\w+) \.{2,} *(.*)")
_MOST_DETAIL_LINES = 20


class Case(NamedTuple):
    group: str
    """Its class, suite or file."""
    name: str
    outcome: str
    message: str = ""
    details: str = ""
    """All that was said of its failure."""
    file: str = ""


def read_cases(content: bytes) -> list[Case]:
    """Raises ValueError for XML that is malformed."""
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        content = re.sub(r"^<\?xml.*?\?>", "", content.decode("utf-16")).encode()
    content = content[len(BOM_UTF8) :] if content.startswith(BOM_UTF8) else content
    if not content.lstrip().startswith(b"<"):
        return list(_from_tap(content.decode(errors="replace").splitlines()))
    try:
        return list(
            _from_junit(ElementTree.fromstring(_CONTROL.sub(b"", content.lstrip())), "", "")
        )
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not well-formed XML: {error}") from error


def _from_junit(element: ElementTree.Element, suite: str, file: str) -> Iterator[Case]:
    file = element.get("file") or element.get("filepath") or file
    tag = element.tag.rpartition("}")[2]
    if tag != "testcase":
        suite = element.get("name", suite) if tag == "testsuite" else suite
        for child in element:
            yield from _from_junit(child, suite, file)
        return
    problems = [
        (kind, c) for kind in _OUTCOMES for c in element if c.tag.rpartition("}")[2] == kind
    ]
    is_disabled = element.get("status") in ("notrun", "disabled", "skipped")
    outcome, message, details = "skipped" if is_disabled else "passed", "", ""
    for kind, problem in problems[:1]:
        outcome, details = _OUTCOMES[kind], (problem.text or "").strip()
        message = problem.get("message") or details
    group = element.get("classname") or suite
    yield Case(group, element.get("name", ""), outcome, message, f"{message}\n{details}", file)


def _from_tap(lines: list[str]) -> Iterator[Case]:
    starts = [
        at for at, line in enumerate(lines) if _FILE.fullmatch(line) and not _RESULT.fullmatch(line)
    ]
    if not starts:
        yield from _tap_cases(lines, "")
    for start, end in zip(starts, [*starts[1:], len(lines)]):
        file, first = re.split(r" \.{2,} *", lines[start], maxsplit=1)
        own = [first, *lines[start + 1 : end]]
        cases = _tap_cases(own, file)
        yield from cases
        yield _whole_file(file, own, cases)


def _tap_cases(lines: list[str], file: str) -> list[Case]:
    """A subtest's results are indented, and come before the one that names it."""
    found: list[tuple[int, Case]] = []
    for at, line in enumerate(lines):
        result = _RESULT.fullmatch(line.rstrip())
        # A lone "ok" is prove's own verdict on a file.
        if result is None or not (result[3] or result[4]):
            continue
        indent, name = len(result[1]), result[4].strip() or result[3]
        for place in reversed(range(len(found))):
            depth, inner = found[place]
            if depth <= indent:
                break
            found[place] = indent, inner._replace(name=f"{name} > {inner.name}")
        outcome = "skipped" if result[5] else "failed" if result[2] else "passed"
        details = result[6] or ("\n".join(_details(lines, at + 1)) if result[2] else "")
        found.append((indent, Case(file, name, outcome, details, details, file)))
    return [case for _, case in found]


def _details(lines: list[str], start: int) -> Iterator[str]:
    for line in lines[start : start + _MOST_DETAIL_LINES]:
        if _RESULT.fullmatch(line) or not line.startswith((" ", "#")) or line.strip() == "...":
            return
        if line.strip() != "---":
            yield line.strip(" #")


def _whole_file(file: str, lines: list[str], cases: list[Case]) -> Case:
    """The file is a test too, so that one which dies before its last result has failed."""
    plans = [int(found[1]) for found in map(_PLAN.fullmatch, lines) if found]
    results = [
        found for found in map(_RESULT.fullmatch, lines) if found and found[3] and not found[1]
    ]
    skip = next((line for line in lines if line.startswith("skipped:")), None)
    if skip or plans == [0]:
        return Case("", file, "skipped", skip or "", file=file)
    if plans != [len(results)] or any(line.startswith("Dubious") for line in lines):
        return Case("", file, "failed", "it did not run to its end, or a check failed", file=file)
    failed = any(case.outcome == "failed" for case in cases)
    return Case("", file, "failed" if failed else "passed", file=file)
