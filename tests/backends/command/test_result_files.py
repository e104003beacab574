"""JUnit XML and TAP as frameworks really write them."""

import pytest

from stress_stack.backends.command.runner.result_files import read_cases

JUNIT = """<?xml version="1.0" encoding="UTF-8"?>
<testsuites><testsuite name="outer" file="spec/a_spec.rb"><testsuite name="Cart">
  <testcase name="adds &amp; sums"/>
  <testcase classname="Till" name="é">
    <error message="\x1b[31mno method">at a_spec.rb:4</error></testcase>
  <testcase name="later"><skipped/></testcase>
  <testcase name="off" status="notrun"/>
</testsuite></testsuite></testsuites>
"""
TAP = """\
t/a.t .. 
# Subtest: totals
    ok 1 - of nothing
    not ok 2
    1..2
not ok 1 - totals
#   got: 3
ok 2 - costs \\# 5 # skip no printer
not ok 3 - later # TODO
1..3
Dubious, test returned 1
t/b.t .. 
ok 1 - fine
1..1
ok
t/c.t .. skipped: no network
"""  # noqa: W291


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_junit(encoding):
    cases = read_cases(JUNIT.replace("\n", "\r\n").encode(encoding))
    assert [(case.group, case.name, case.outcome) for case in cases] == [
        ("Cart", "adds & sums", "passed"),
        ("Till", "é", "failed"),
        ("Cart", "later", "skipped"),
        ("Cart", "off", "skipped"),
    ]
    assert cases[1].file == "spec/a_spec.rb" and "a_spec.rb:4" in cases[1].details


def test_tap_with_subtests_from_several_files():
    cases = read_cases(TAP.encode())
    assert [(case.group, case.name, case.outcome) for case in cases] == [
        ("t/a.t", "totals > of nothing", "passed"),
        ("t/a.t", "totals > 2", "failed"),
        ("t/a.t", "totals", "failed"),
        ("t/a.t", "costs \\# 5", "skipped"),
        ("t/a.t", "later", "skipped"),
        ("", "t/a.t", "failed"),
        ("t/b.t", "fine", "passed"),
        ("", "t/b.t", "passed"),
        ("", "t/c.t", "skipped"),
    ]
    assert cases[2].message == "got: 3"
