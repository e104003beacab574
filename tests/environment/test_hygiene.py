from stress_stack.backends.linter import Revision
from stress_stack.environment.hygiene import BreakageSearch

BOTH, FIXED = Revision(b"both", True, True), Revision(b"fixed", True, False)
REVISIONS = {f"{number:02}.py": (BOTH, FIXED) for number in range(64)}
WHOLE = dict.fromkeys(REVISIONS, BOTH)


def narrowed(passes, runs=16, likely=()):
    tried = []
    narrowing = BreakageSearch(lambda choice: tried.append(choice) or passes(choice), runs)
    return narrowing.narrow(WHOLE, REVISIONS, likely), len(tried)


def test_one_file_in_many_is_found_and_keeps_its_harmless_part():
    choice, runs = narrowed(lambda choice: choice.get("37.py") != BOTH)

    assert choice == WHOLE | {"37.py": FIXED}
    assert runs <= 13


def test_the_failing_test_s_own_file_is_suspected_first():
    choice, runs = narrowed(lambda choice: "05.py" not in choice, likely=["05.py"])

    assert WHOLE.keys() - choice.keys() == {"05.py"}
    assert runs == 2


def test_with_no_runs_left_only_what_was_cleared_is_kept():
    def passes(choice):
        return not {"20.py", "40.py", "60.py"} & choice.keys()

    choice, runs = narrowed(passes, runs=4)

    assert runs == 4
    assert choice
    assert passes(choice)
