"""A derived check expects what the reference gives, which only a failure's message tells."""

import pytest

from stress_stack.backends.java.syntax import syntax
from stress_stack.domain.runner_protocol import Outcome, TestResult
from stress_stack.syntax.protocol import TestCopy
from stress_stack.tasks.holdback.derive import DerivedCheck, _expecting, _Trial

SOURCE = b'class A {\n@Test void shouts() { assertEquals("HI THERE", shout("ho there")); }\n}\n'


@pytest.mark.parametrize(
    "message",
    [
        "org.opentest4j.AssertionFailedError: expected: <HI THERE> but was: <HO THERE>",
        "org.junit.ComparisonFailure: expected:<H[I] THERE> but was:<H[O] THERE>",
        "value of: shout(...)\nexpected: HI THERE\nbut was : HO THERE",
    ],
)
def test_the_text_that_was_found_is_read_from_each_library_s_message(message):
    check = DerivedCheck("A.java", TestCopy(syntax().test_at(SOURCE, 2), None, {}))
    result = TestResult("A.java::shouts", Outcome.FAILED, "A.java", message=message)
    mended = _expecting(_Trial(check, [result], frozenset(), frozenset()))
    assert [each.texts for each in mended] == [("HO THERE", "ho there")]
