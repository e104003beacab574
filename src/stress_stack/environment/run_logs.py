"""A test run as evidence: its log, and JUnit XML."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from stress_stack.domain.prose import printable
from stress_stack.domain.runner_protocol import Outcome, RunReport
from stress_stack.environment.run_tests import TestRun
from stress_stack.store.objects import Objects
from stress_stack.store.trees import Edit, Entry, Mode

_TAGS = {Outcome.FAILED: "failure", Outcome.SKIPPED: "skipped"}


def evidence_files(objects: Objects, name: str, run: TestRun) -> dict[str, Edit]:
    return {
        f"{name}.log": Entry(Mode.FILE, run.log),
        f"{name}.xml": junit_xml(name, run.load(objects)),
    }


def junit_xml(name: str, report: RunReport) -> bytes:
    suite = Element("testsuite", name=printable(name))
    for result in report.results:
        case = SubElement(
            suite, "testcase", classname=printable(result.path), name=printable(result.id)
        )
        if result.outcome is not Outcome.PASSED:
            tag = _TAGS.get(result.outcome, "error")
            SubElement(case, tag, type=result.outcome.value, message=printable(result.message))
    for error in report.load_errors:
        case = SubElement(suite, "testcase", classname=printable(error.path), name="(loading)")
        SubElement(case, "error", type=Outcome.UNBUILT.value, message=printable(error.message))
    suite.set("tests", str(len(suite)))
    for total, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{tag}"))))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    xml: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return xml + b"\n"
