from stress_stack.backends.python.syntax.dialect import syntax
from stress_stack.syntax.protocol import TestRemoval
from support.edited_tests import EditingConformance
from support.scenario import code


class TestPython(EditingConformance):
    syntax = syntax()
    path = "test_sums.py"
    text = """
        import pytest


        @pytest.fixture
        def helper():
            return 301


        def test_FIRST():
            assert f(1) == 101
            given = [2]
            assert f(given) == 102
            assert f(3) == 103


        class TestRows:
            @pytest.mark.parametrize("given, wanted", [(1, 201), (2, 202), (3, 203)])
            def test_SECOND(self, given, wanted):
                assert f(given) == wanted


        # It needs the helper.
        def test_THIRD(helper):
            assert f(helper)
    """
    rules = """
        def kind(n):
            if small(n):
                return 1
            for each in n:
                if large(each):
                    return 2
            return 0
    """
    fix = """
        def name(parts):
            '''It joins 3 parts.'''
            if len(parts) > 12:
                raise OverflowError("too many parts")
            for part in sorted(parts):
                check(part, f"got {part!r} of {len(parts)} in all")
            return "-".join(parts)
    """

    def test_an_assertion_takes_its_own_set_up_with_it(self):
        assert b"given = [2]" not in self.without(parts=[self.at("FIRST").parts[1]])

    def test_a_class_that_another_inherits_from_keeps_a_body(self):
        source = b"class TestA:\n  def test_a(_):\n    assert f(101)\n\nclass TestB(TestA): x = 1\n"
        removal = TestRemoval((self.syntax.test_at(source, 2),), (), frozenset(), frozenset())
        left = self.syntax.without_tests(self.path, source, removal)
        assert self.numbers(left) == [] and b"class TestA:" in left

    def test_exception_types_and_orders_are_choices_and_a_template_hides_its_code(self):
        choices = self.syntax.choices(self.path, code(self.fix).encode(), range(99))
        assert [(choice.kind.value, choice.value) for choice in choices] == [
            *(("number", "12"), ("error", "OverflowError"), ("message", "too many parts")),
            *(("order", ""), ("order", ""), ("message", "got {!r} of {} in all"), ("text", "-")),
        ]
