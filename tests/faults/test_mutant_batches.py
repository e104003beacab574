"""Wrong solutions are judged from a warm runner, which must never flatter the tests."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from stress_stack.domain.runner_protocol import RunRequest
from stress_stack.engine.context import Context, Session, recall
from stress_stack.engine.events import Watcher
from stress_stack.engine.planner import Finished
from stress_stack.environment.mutant_batches import UnreliableError, Variant, judge_variants
from stress_stack.environment.plan import DEPS
from stress_stack.environment.run_tests import RunTests
from stress_stack.pipeline.apply import apply
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.pipeline.invocation import Invocation
from stress_stack.store.trees import Tree
from support.product import shared_folder
from support.repos import Repo
from support.scenario import code

TESTS = """
    import os
    from calc import double
    state = []

    def test_first(): state.append(double(0))

    def test_double(): assert double(2) == 4 and not os.path.exists("litter")

    def test_after_the_first(): assert state

    def test_never(): assert False
"""
DOUBLE, FIRST, DEPENDENT, NEVER = (
    f"test_calc.py::test_{name}" for name in ("double", "first", "after_the_first", "never")
)
RIGHT = "def double(n): return n + n"
WRONG = "def double(n): return n"
VARIANTS = {
    WRONG: False,
    "def double(n): return n * n": True,
    "def double(n): return n - n": False,
    "def double(n): open('litter', 'w'); return 4": False,
    "def double(n): import os; os._exit(0)": False,
    "def double(n) return": False,
    RIGHT: True,
}


class VariantJudge:
    def __init__(self, context, environment, tree):
        self.context, self.environment, self.tree = context, environment, tree

    def runs(self, sources, *requests, environment=None, allowed=99, vital=0):
        variants = [Variant.of(self.tree, {"calc.py": s.encode()}) for s in sources]
        given = (
            environment or self.environment,
            self.tree.digest,
            requests,
            variants,
            allowed,
            vital,
        )
        return judge_variants(self.context, *given)

    def verdicts(self, *arguments, **options):
        return [run.accepted for run in self.runs(*arguments, **options)]

    def with_script(self, name, text):
        runner = Tree(self.tree.objects, self.environment.runner).edit({name: text})
        return replace(self.environment, runner=runner.digest)


def asking(*tests):
    return RunRequest(tests=tests, required=tests, fail_fast=True)


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("variants"))
    repo.commit("Start", {"calc.py": "def double(n): return 2 * n\n", "test_calc.py": TESTS})
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(1) as executor:
        patch.setenv("STRESS_STACK_STORE", str(shared_folder() / "store"))
        spec = Invocation(str(repo.root), settings={"sandbox.backend": "bubblewrap"}).load()
        apply(spec, stages=[DEPS.id])
        compiled, done = compile_spec(spec, [DEPS.id]), Finished()
        for node in compiled.nodes:
            done[node.ref] = recall(compiled.target.store, node.step(done))
        session = Session(compiled.target.store, compiled.sandbox, None, executor, 1, Watcher())
        yield VariantJudge(
            Context(session, "test", "test"), done[DEPS].environment, compiled.job.tree
        )


def test_the_warm_runner_reports_what_a_fresh_sandbox_does(judge):
    objects, request = judge.tree.objects, asking(DOUBLE)
    only_warm = judge.with_script("run.sh", b"exit 2")
    warm = judge.runs(VARIANTS, request, environment=only_warm)
    assert [run.accepted for run in warm] == list(VARIANTS.values())
    for source, run in zip(VARIANTS, warm, strict=True):
        tree = judge.tree.edit({"calc.py": source.encode()})
        cold = judge.context.get(RunTests(judge.environment, tree.digest, request))
        assert cold.accepted == run.accepted
        assert cold.load(objects).results == run.load(objects).results


@pytest.mark.parametrize(
    "server",
    [b"exit 1", b"while read -r line; do echo 1; done"],
    ids=["does not start", "fails everything"],
)
def test_a_bad_server_gives_way_to_cold_runs(judge, server):
    environment = judge.with_script("serve.sh", server)
    assert judge.verdicts([WRONG, RIGHT], asking(DOUBLE), environment=environment) == [False, True]


def test_a_shortcut_that_the_unchanged_tree_fails_kills_nothing(judge):
    whole = asking(FIRST, DOUBLE, DEPENDENT)
    assert judge.verdicts([RIGHT, WRONG], asking(DEPENDENT), whole) == [True, False]


def test_tests_that_nothing_passes_are_not_strong(judge):
    with pytest.raises(UnreliableError):
        judge.runs([RIGHT], asking(NEVER))


def test_nor_when_a_variant_ends_the_batch_before_that_is_found_out(judge):
    environment = replace(
        judge.environment, limits=replace(judge.environment.limits, memory=256 * 2**20)
    )
    greedy = "import time\nhoard = b'x' * 2**29\ntime.sleep(600)"
    with pytest.raises(UnreliableError):
        judge.runs([RIGHT, greedy], asking(NEVER), environment=environment)


def test_a_variant_that_stops_the_test_runner_is_rejected_and_the_rest_are_judged(judge):
    report = "/tmp/runner-batch/run/report.json"
    too_deep = f"import os\nfor n in ['{report}', *'a' * 2500]: os.mkdir(n); os.chdir(n)"
    blocked, right = judge.runs([too_deep, RIGHT], asking(DOUBLE))
    assert (blocked.accepted, right.accepted) == (False, True)
    assert "brought down" in blocked.load(judge.tree.objects).load_errors[0].message


@pytest.mark.parametrize("place", ["~/.left", "~/.config/deep/left", "/tmp/left", "/dev/shm/left"])
def test_no_variant_finds_what_the_last_one_left_outside_the_tree(judge, place):
    tidy = code(f"""
        import os
        path = os.path.expanduser("{place}")
        os.makedirs(path)
        os.chmod(path, 0)
        {RIGHT}
    """)
    assert judge.verdicts([tidy, tidy + "\n", RIGHT], asking(DOUBLE)) == [True] * 3


def test_judging_stops_once_the_answer_is_known(judge):
    assert judge.verdicts([RIGHT, WRONG], asking(DOUBLE), vital=1) == [True]
    assert judge.verdicts([RIGHT, RIGHT, WRONG], asking(DOUBLE), allowed=1) == [True, True]
