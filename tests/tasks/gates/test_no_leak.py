import io
import tarfile
import zipfile
from dataclasses import replace

import pytest

from stress_stack.tasks.gates.no_leak import no_leak, screen_input, screen_moves
from support.gate_inputs import (
    AFTER,
    BASE_TREE,
    BEFORE,
    COMMIT,
    RIGHT,
    TESTS,
    WRONG,
    ScriptedRuns,
    prepared,
    rejection,
)

IN_INPUT = "no_leak: the input holds a copy of the answer"


def zipped(text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("old.py", text)
    return buffer.getvalue()


def tarred(text):
    buffer, member = io.BytesIO(), tarfile.TarInfo("old.py")
    member.size = len(text)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def test_a_fix_that_is_nowhere_else_passes(objects):
    task = prepared(objects, BEFORE | {"broken.zip": b"PK\3\4 and no more"})
    screen_moves(task)
    screen_input(task)
    runs = ScriptedRuns(installed={"/lib/other.py": RIGHT.splitlines()[1]})
    assert no_leak(task, task.input, runs).status == "passed"


def test_a_fix_that_only_removes_code_has_nothing_to_search_for(objects):
    task = prepared(objects, {"fees.py": WRONG.replace("return", "1 / 0\n    return")}, BEFORE)
    assert no_leak(task, task.input, ScriptedRuns()).status == "not applicable"


def test_a_copy_in_the_environment_rejects(objects):
    task, runs = prepared(objects), ScriptedRuns(installed={"/lib/post.py": RIGHT})
    said = rejection(no_leak, task, task.input, runs)
    assert said == "no_leak: the environment holds a copy of the answer | /lib/post.py"


def test_a_function_that_the_recipe_found_in_a_bundle_rejects(objects):
    task = prepared(objects)
    other, own = (
        ScriptedRuns(installed={"/copies.py": f"# irremovable copy: {name};"})
        for name in ("fees", "fee")
    )
    assert no_leak(task, task.input, other).status == "passed"
    assert rejection(no_leak, task, task.input, own).endswith("has bundled fees.py::fee")


@pytest.mark.parametrize(
    ("files", "where"),
    [
        ({"notes.txt": f"A draft:\n{RIGHT}"}, "notes.txt"),
        ({"a.whl": zipped(RIGHT)}, "a.whl/old.py"),
        ({"a.tgz": tarred(RIGHT)}, "a.tgz/old.py"),
        ({"fees.py": "".join(f"# {n}\n" for n in RIGHT.splitlines()) + WRONG}, "fees.py"),
    ],
)
def test_a_copy_in_the_input_rejects_before_any_run(objects, files, where):
    after = {"fees.py": (BEFORE | files)["fees.py"].replace(WRONG, RIGHT)}
    assert rejection(screen_input, prepared(objects, BEFORE | files, after)) == (
        f"{IN_INPUT} | {where}"
    )


def test_bytecode_gives_away_only_the_base_trees_code(objects):
    before = BEFORE | {"fees.cpython-312.pyc": b"\0\0fee"}
    screen_input(prepared(objects, before, covering="a"))
    said = rejection(screen_input, prepared(objects, before, policy=BASE_TREE))
    assert said == f"{IN_INPUT} | fees.cpython-312.pyc"


def test_of_the_tests_only_those_in_the_input_that_ships_are_searched(objects):
    task = prepared(objects, BEFORE | {TESTS: RIGHT}, {"fees.py": RIGHT})
    screen_input(task)
    runs = ScriptedRuns(installed={})
    assert no_leak(task, task.input.edit({TESTS: None}), runs).status == "passed"
    assert rejection(no_leak, task, task.input, runs) == f"{IN_INPUT} | {TESTS}"


@pytest.mark.parametrize("needs_scaffold", [False, True])
def test_a_rename_rejects_with_or_without_a_stub_of_the_new_name(objects, needs_scaffold):
    before = {path: text.replace("fee(", "cost(") for path, text in AFTER.items()}
    task = prepared(objects, before, policy=replace(COMMIT, needs_scaffold=needs_scaffold))
    assert rejection(screen_moves, task) == (
        "no_leak: it renames or moves code that the input has"
        " | fees.py::fee has the code of fees.py::cost"
    )


def test_one_leaked_function_among_thirty_is_seen(objects):
    def function(number):
        return (
            RIGHT.replace("fee", f"fee{number}")
            .replace("_weight", f"_weight{number}")
            .replace("_cents", f"_cents{number}")
        )

    after = {"fees.py": "\n\n".join(map(function, range(30)))}
    task = prepared(objects, {"fees.py": "", "notes.txt": function(17)}, after)
    assert rejection(screen_input, task) == f"{IN_INPUT} | notes.txt has the code of fees.py::fee17"
