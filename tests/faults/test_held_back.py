"""What a solver is shown, and what is held back, on a project that has a task of every source."""

import ast
import re
import subprocess
import sys

import pytest

from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Tree
from support.scenario import Scenario, Shipped, code

ROUTES = '''
    from depot.units import metres


    def length(legs):
        """The sum of the legs, in metres."""
        return sum(metres(leg) for leg in legs)


    def label(stops):
        """One line for a route."""
        if not stops:
            raise LookupError("a route needs a first stop")
        return " > ".join(_tidied(stop) for stop in sorted(stops))


    def _tidied(stop):
        stripped = stop.strip()
        return stripped.title()


    def log(stops):
        lines = [str(stop) for stop in stops]
        print(lines)


    def toll(axles, kilometres):
        """What a lorry pays for the road."""
        rate_for_this_lorry = axles * 7 + 11
        charge_for_the_road = rate_for_this_lorry * kilometres
        return charge_for_the_road + axles + axles
'''
ROUTE_TESTS = """
    import pytest

    from depot import routes

    @pytest.mark.parametrize(
        ("legs", "total"),
        [
            (["1km"], 1000),
            (["2km", "30m"], 2030),
            (["5m", "6m"], 11),
            (["7km", "8km"], 15000),
        ],
    )
    def test_length(legs, total):
        assert routes.length(legs) == total

    def test_one_stop():
        assert routes.label([" york "]) == "York"

    def test_another_stop():
        assert routes.label([" leeds "]) == "Leeds"

    def test_stops_come_in_the_order_of_their_names():
        assert routes.label(["wells", "bath"]) == "Bath > Wells"

    def test_no_stops():
        with pytest.raises(LookupError, match="first stop"):
            routes.label([])

    def test_log():
        routes.log(["hull"])

    def test_toll():
        assert routes.toll(2, 10) == 254
"""
UNITS = '''
    def metres(text):
        """A distance such as "3km" or "20m", in metres."""
        if text.endswith("km"):
            return int(text[:-2]) * 1000
        return int(text[:-1])
'''
START = {
    "pyproject.toml": '[project]\nname = "depot"\nversion = "1.0"\n',
    "depot/__init__.py": "",
    "depot/units.py": UNITS,
    "depot/routes.py": ROUTES,
    "docs/old.txt": code(ROUTES).partition('"""What a lorry pays for the road."""')[2],
    "depot/fuel.py": "def litres(kilometres):\n    return kilometres // 10\n",
    "depot/crew.py": "def shifts(hours):\n    return 1\n",
    "CHANGELOG.md": "# Changes\n\n- Each lorry has its own numbered bay (#11).\n",
    "tests/test_routes.py": ROUTE_TESTS,
    "tests/test_units.py": """
        from depot.units import metres
        def test_metres(): assert [metres("4km"), metres("9m")] == [4000, 9]
    """,
    "tests/test_fuel.py": """
        from depot.fuel import litres

        def test_litres():
            assert litres(100) == 10
    """,
}
FUEL = {
    "depot/rates.json": '{\n  "van": 12,\n  "bus": 35\n}\n',
    "depot/fuel.py": """
        import json
        from pathlib import Path

        def litres(kilometres, kind="van"):
            rates = json.loads(Path(__file__).with_name("rates.json").read_text())
            return kilometres * rates[kind] // 100
    """,
    "tests/test_fuel.py": """
        from depot.fuel import litres

        def test_litres():
            assert litres(100) == 12

        def test_longer():
            assert litres(300, kind="van") == 36

        def test_bus():
            assert litres(200, kind="bus") == 70
    """,
}
CREW = {
    "depot/crew.py": '''
        def shifts(hours):
            return (hours + 7) // 8

        def spare(drivers):
            """The drivers who are not needed."""
            return drivers[1:]
    ''',
    "tests/test_crew.py": """
        from depot.crew import shifts

        def test_shifts():
            assert shifts(8) == 1
            assert shifts(9) == 2
            assert shifts(24) == 3
            assert shifts(41) == 6
    """,
    "CHANGELOG.md": """
        # Changes

        - A shift lasts eight hours.
        - Fuel depends on the vehicle.
        - Each lorry has its own numbered bay (#12).
    """,
}
# Each function answers from a table of the calls that the visible tests made, and knows no others.
RECORDER = """
import pickle as _pickle, pathlib as _pathlib
def _recording(function):
    def record(*arguments, **options):
        key = repr((function.__name__, arguments, options))
        try:
            result = function(*arguments, **options)
        except Exception as error:
            result = error
        with open({log!r}, "ab") as log:
            _pickle.dump((key, result), log)
        if isinstance(result, Exception):
            raise result
        return result
    return record
"""
REPLAYER = """
import io as _io, pickle as _pickle
_log, _TABLE = _io.BytesIO({log!r}), {{}}
while _log.tell() < len(_log.getvalue()):
    _TABLE.update([_pickle.load(_log)])
def _replaying(name):
    def replay(*arguments, **options):
        result = _TABLE[repr((name, arguments, options))]
        if isinstance(result, Exception):
            raise result
        return result
    return replay
"""


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("held-back"))
    scenario.commit("start", "Start", START)
    scenario.repo.git("tag", "v1.0")
    scenario.commit("fuel", "Burn fuel at each vehicle's own rate", FUEL)
    scenario.commit("crew", "Count shifts of eight hours", CREW)
    scenario.repo.git("tag", "-a", "-m", "The next", "v1.1")
    return scenario.run(
        mine={"sources": ["history", "release", "feature", "mutation"], "mutation_limit": 1},
        validate={"mutants": 2, "min_strength": 0.5, "repeats": 1},
    )


@pytest.fixture(scope="module")
def tasks(scenario):
    return [Shipped(scenario.output / "tasks" / name) for name in scenario.summary["task_ids"]]


def examples(task):
    section = task.instruction.partition("## Examples")[2].partition("\n## ")[0]
    return re.findall(r"```python\n(.*?)\n```", section, re.DOTALL)


def python(folder, *arguments):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def pytest_in(folder):
    return python(folder, "-m", "pytest", "-q", "-p", "no:cacheprovider")


def lookup_table(task, folder):
    """A patch that answers what the input's tests and the statement's examples ask, and no more."""
    objects, log = Objects(folder / "store"), folder / "calls"
    start, solution = (
        Tree.read_from(objects, task.folder / side) for side in ("input", "solution")
    )
    fixed = [path for path in start.differences(solution) if re.fullmatch(r"depot/\w+\.py", path)]
    names = {
        path: [n.name for n in ast.parse(solution[path]).body if isinstance(n, ast.FunctionDef)]
        for path in fixed
    }

    def wrapped(path, head, line):
        return (head + "".join(line.format(name) for name in names[path])).encode()

    head = RECORDER.format(log=str(log))
    recording = {p: solution[p] + wrapped(p, head, "{0} = _recording({0})\n") for p in fixed}
    data = {path: solution[path] for path in solution if path.endswith(".json")}
    (folder / "tree").mkdir()
    start.edit(recording | data).write_to(folder / "tree")
    pytest_in(folder / "tree")
    for example in examples(task):
        python(folder / "tree", "-c", example)
    head = REPLAYER.format(log=log.read_bytes())
    table = start.edit({p: wrapped(p, head, "{0} = _replaying({0!r})\n") for p in fixed})
    (folder / "table").mkdir()
    table.write_to(folder / "table")
    assert [python(folder / "table", "-c", each).stderr for each in examples(task)] == [
        "" for _ in examples(task)
    ]
    return diff(start, table)


def test_every_source_gives_a_task_that_is_marked_as_proof_against_hard_coding(tasks):
    records = [task.record for task in tasks]
    assert {record["source"] for record in records} == {"history", "release", "feature", "mutation"}
    for record in records:
        assert (record["hard_codable"], record["size"]) == (False, "small")
        assert min(record["checks"]["shown"], record["checks"]["held_back"]) > 0


def test_a_table_of_all_that_a_solver_can_see_resolves_none(scenario, tasks, tmp_path_factory):
    for task in tasks:
        patches = {"table": lookup_table(task, tmp_path_factory.mktemp("table"))}
        mark = scenario.grade_all(task, patches)["table"]
        assert (task.folder.name, mark["resolved"]) == (task.folder.name, False)


def test_each_example_fails_on_the_input_and_passes_on_the_reference(tasks):
    for task in tasks:
        assert examples(task), task.instruction
        for example in examples(task):
            assert python(task.folder / "solution", "-c", example).stderr == ""
            assert python(task.folder / "input", "-c", example).returncode == 1, example


def test_the_inputs_own_tests_run_with_the_usual_command(tasks):
    for task in tasks:
        ran = pytest_in(task.folder / "input")
        assert ran.returncode == 0, ran.stdout


def test_a_feature_leaves_documented_stubs_and_no_private_helper(scenario):
    task = scenario.task("feature-routes")
    routes = (task.folder / "input/depot/routes.py").read_text()
    assert '"""One line for a route."""\n    raise NotImplementedError' in routes
    assert task.showing("_tidied") == []
    assert "test_metres" in task.kept


@pytest.mark.parametrize("line", ["print(lines)", "return charge_for_the_road"])
def test_a_function_that_is_untested_or_leaked_is_left_in_a_feature(scenario, line):
    task = scenario.task("feature-routes")
    assert line in (task.folder / "input/depot/routes.py").read_text()
    assert task.record["lines"] == 7


def test_checks_that_only_vary_the_values_are_held_back(scenario):
    task = scenario.task("feature-routes")
    assert {"test_one_stop", "test_another_stop"} <= task.targets
    assert sum(bool(task.showing(text)) for text in ("2030", "15000", '"6m"', '["1km"]')) == 1
    assert not (task.showing("york") and task.showing("leeds"))


@pytest.mark.parametrize("choice", ["Bath > Wells", "LookupError", "first stop"])
def test_an_order_a_separator_an_exception_and_a_text_are_told(scenario, choice):
    assert choice in scenario.task("feature-routes").instruction


def test_a_changes_data_and_the_test_that_it_contradicts_are_named(scenario):
    task = scenario.task("fuel")
    assert not (task.folder / "input/depot/rates.json").exists()
    assert "`depot/rates.json`" in task.instruction
    assert 'litres(200, kind="bus") == 70' in task.instruction
    assert re.search(r"meant to break them.*test_fuel.py::test_litres`", task.instruction)


def test_a_new_function_that_no_test_checks_rejects_a_commit(scenario):
    found = scenario.cli("explain", scenario.commits["crew"], "--json").json["candidates"]
    (disposition,) = (each for each in found if each["source"] == "history")
    assert (disposition["gate"], disposition["detail"]) == ("strong", "depot/crew.py::spare")


def test_a_release_lists_its_parts_and_says_which_is_not_checked(scenario):
    task = scenario.task("release-v1-1")
    assert task.record["provenance"]["parent"] == scenario.commits["start"]
    assert task.record["sample"]["untested"] == ["depot/crew.py::spare"]
    for text in ("- Count shifts of eight hours", "Fuel depends on the vehicle", "out: `spare`"):
        assert text in task.instruction
    assert "numbered bay" not in task.instruction


def test_each_of_several_faults_must_be_mended(scenario, tmp_path):
    task, objects = scenario.task("mutation-"), Objects(tmp_path)
    start, solution = (
        Tree.read_from(objects, task.folder / side) for side in ("input", "solution")
    )
    faulty = [path for path in start.differences(solution) if path.startswith("depot/")]
    assert len(faulty) > 1
    patches = {
        left: diff(start, start.edit({path: solution[path] for path in faulty if path != left}))
        for left in ("none", *faulty)
    }
    marks = scenario.grade_all(task, patches)
    assert [name for name, mark in marks.items() if mark["resolved"]] == ["none"]


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_task_with_nothing_to_hold_back_ships_only_if_that_is_allowed(tmp_path, is_allowed):
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", {"door.py": "def is_open():\n    return None\n"})
    test = "from door import is_open\ndef test_door(): assert is_open() == ('open', True)\n"
    files = {"door.py": "def is_open():\n    return 'open', True\n", "test_door.py": test}
    scenario.commit("fix", "Open the door", files)
    validate = {"repeats": 1, "mutants": 0, "allow_hard_coding": is_allowed}
    scenario.run(validate=validate, status=int(not is_allowed))
    if is_allowed:
        assert scenario.task("fix").record["hard_codable"] is True
    else:
        assert "hard-coding" in scenario.disposition("fix")["reason"]


LABELS = """
    def label(name, default=None):
        return (name or default).upper() if default != "-" else name
"""
LABEL_TESTS = """
    import pytest
    from labels import label

    def test_a_name(): assert label("ash") == "ASH"
    def test_another_name(): assert label("oak", "elm") == "OAK"
    def test_a_third_name(): assert label("fir", "yew") == "FIR"
    def test_the_default_stands_in_for_an_empty_name(): assert label("", "pine") == "PINE"

    @pytest.mark.parametrize(
        ("name", "length"), [("straße", 7), ("fuß", 4), ("ßß", 4), ("maß", 4), ("ß", 2)]
    )
    def test_a_label_may_grow(name, length): assert len(label(name)) == length
"""
RACE = """
    import os
    import pytest
    from labels import label

    # On the input, the first row falls the other way in one repeat.
    @pytest.mark.parametrize("seed", ["0", "none", "other"])
    def test_race(seed): assert label("a") == "A" or os.environ["PYTHONHASHSEED"] != seed
"""


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("labels"))
    start = {"labels.py": "def label(name, default=None):\n    return name\n", "test_race.py": RACE}
    scenario.commit("start", "Start", start)
    scenario.commit("fix", "Shout each label", {"labels.py": LABELS, "test_labels.py": LABEL_TESTS})
    return scenario.run(validate={"mutants": 0}).task("fix")


def test_a_branch_within_a_line_is_shown(labels):
    assert labels.showing("PINE")
    assert not (labels.showing("OAK") and labels.showing("FIR"))


def test_rows_that_fail_alike_have_one_of_them_shown(labels):
    assert sum(bool(labels.showing(name)) for name in ("fuß", "maß")) == 1
    assert not labels.showing("straße")


def test_a_flaky_row_takes_its_whole_table_out_of_the_task(labels):
    race = {name: why for name, why in labels.aside.items() if name.startswith("test_race")}
    assert list(race.values()) == ["its result varies from run to run"] * 3
    assert "test_race" not in labels.instruction


def test_checks_that_a_trivial_fallback_passes_are_no_proof_against_a_table(tmp_path):
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", {"names.py": "def shown(name):\n    return None\n"})
    test = """
        from names import shown
        def test_none(): assert shown("") == "?"
        def test_ash(): assert shown("ash") == "ash"
        def test_oak(): assert shown("oak") == "oak"
    """
    files = {"names.py": "def shown(name):\n    return name or '?'\n", "test_names.py": test}
    scenario.commit("fix", "Show each name", files)
    scenario.run(validate={"repeats": 1, "mutants": 0}, status=1)
    assert "a trivial body passes each held-back check" in scenario.disposition("fix")["detail"]


def test_where_every_target_expects_one_value_checks_of_the_old_behaviour_are_derived(tmp_path):
    scenario = Scenario(tmp_path)
    old = "from boxes import boxes\ndef test_full(): assert boxes(24) == 4\n"
    code = "def boxes(eggs):\n    return eggs // 6\n"
    scenario.commit("start", "Start", {"boxes.py": code, "test_old.py": old})
    files = {
        "boxes.py": "def boxes(eggs):\n    if eggs < 6:\n        return 1\n    return eggs // 6\n",
        "test_new.py": "from boxes import boxes\ndef test_few(): assert boxes(2) == 1\n",
    }
    scenario.commit("fix", "Give a box to fewer than six eggs", files)
    task = scenario.run(validate={"repeats": 1, "mutants": 0}).task("fix")
    assert any(name.startswith("test_full_derived") for name in task.kept)
    assert (task.folder / "input/test_old.py").read_text() == old


def test_a_derived_check_varies_any_letters_but_not_the_words_of_the_subject(tmp_path):
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", {"urls.py": "def bare(url):\n    return url\n"})
    files = {
        "urls.py": "def bare(url):\n    return url[5:].upper()\n",
        "test_urls.py": 'from urls import bare\ndef test_it(): assert bare("file:ü") == "Ü"\n',
    }
    scenario.commit("fix", "Shout the path of a file URL", files)
    task = scenario.run(validate={"repeats": 1, "mutants": 0}).task("fix")
    tests = (task.folder / "solution/test_urls.py").read_text(encoding="utf-8")
    found = re.findall(r'bare\("(\w+):(\w)"', tests)
    assert {scheme for scheme, _ in found} == {"file"}
    assert {letter for _, letter in found} > {"ü"}


OLD_FLAGS = """
    import pytest
    from flags import complaint

    @pytest.mark.parametrize("flag", ["--ash", "--oak"])
    def test_unknown(flag): assert complaint(flag) == f"No such flag: {flag}"
"""
SWITCHES = """
    import pytest
    from flags import setting

    @pytest.mark.parametrize(
        ("word", "given", "loud", "wanted"),
        [("yew", True, False, "YEW"), ("box", True, False, "BOX"), ("bay", False, False, "BAY")],
    )
    def test_switches(word, given, loud, wanted): assert setting(word, given, loud) == wanted
"""
FLAGS = """
    def complaint(flag):
        return f"No such flag: {flag}"

    def setting(word, given, loud):
        return word
"""


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    scenario = Scenario(tmp_path_factory.mktemp("flags"))
    files = {"flags.py": FLAGS, "test_flags.py": OLD_FLAGS}
    scenario.commit("start", "Start", files)
    files = {path: text.replace("flag: {flag}", "flag <{flag}>") for path, text in files.items()}
    scenario.commit("reword", "Put an unknown flag in brackets", files)
    code = files["flags.py"].replace("return word", "return word.upper()")
    scenario.commit("shout", "Shout each setting", {"flags.py": code, "test_more.py": SWITCHES})
    return scenario.run(validate={"repeats": 1, "mutants": 0})


def test_old_rows_are_shown_if_their_test_now_expects_something_else(flags):
    assert flags.task("reword").showing("No such flag <")


def test_each_combination_of_truth_values_in_a_table_is_shown(flags):
    task = flags.task("shout")
    assert task.showing("BAY")
    assert not (task.showing("YEW") and task.showing("BOX"))


def test_a_derived_check_keeps_the_names_of_its_parameters(flags):
    assert flags.task("shout").record["checks"]["derived"] > 0


def test_a_row_that_the_input_has_with_another_answer_is_no_proof_against_a_table(tmp_path):
    scenario = Scenario(tmp_path)
    test = """
        import pytest
        from signs import sign

        @pytest.mark.parametrize(("mark", "wanted"), [("+", "+"), ("-", "-"), ("*", "*")])
        def test_sign(mark, wanted): assert sign(mark) == wanted
    """
    code = "def sign(mark):\n    return mark\n"
    scenario.commit("start", "Start", {"signs.py": code, "test_signs.py": test})
    doubled = re.sub(r', "(.)"\)', r', "\1\1")', test)
    files = {"signs.py": code.replace("n mark", "n mark + mark"), "test_signs.py": doubled}
    scenario.commit("fix", "Double each sign", files)
    scenario.run(validate={"repeats": 1, "mutants": 0}, status=1)
    assert "no check with other values" in scenario.disposition("fix")["detail"]
