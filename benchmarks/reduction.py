"""Final size and oracle calls of the reducer, beside picire's and shrinkray's.

Usage: reduction.py PYTHON [CASE]...

PYTHON is that of a venv with the other two. Each tool runs in-process with one job, its defaults
and no grammar. A call is a distinct candidate: all three get the same cache, and are stopped
after 10,000, or after ten CPU seconds without one, which a + shows. A cell has the size of the
smallest failing candidate, the calls in all, and in brackets the call that first reached that size.
"""

import json
import signal
import subprocess
import sys
import warnings
from contextlib import suppress

from reduction_cases import HELD_OUT, TUNED, build

CASES = {case.__name__: case for case in (*TUNED, *HELD_OUT)}
MOST_CALLS = 10_000
IDLE_SECONDS = 10


class Stopped(Exception):
    pass


def ours(name, data, oracle):
    from stress_stack.hunt.reduction.reducer import reduce

    return reduce({name: data}, lambda files: oracle(files[name])).files[name]


def picire(_name, data, oracle):
    """By lines and then by characters, which gives its smallest results."""
    from picire import DD, ConfigCache, Outcome, cli

    def tester(test_builder):
        def test(config, _id):
            return Outcome.FAIL if oracle(test_builder(config).encode("latin-1")) else Outcome.PASS

        return test

    return cli.reduce(
        data.decode("latin-1"),
        reduce_class=DD,
        reduce_config={},
        tester_class=tester,
        tester_config={},
        atom="both",
        cache_class=ConfigCache,
    ).encode("latin-1")


def shrinkray(name, data, oracle):
    """With no model or tree-sitter grammar, which it downloads; its Python passes for Python."""
    import trio
    from shrinkray.problem import BasicReductionProblem, sort_key_for_initial
    from shrinkray.reducer import ShrinkRay
    from shrinkray.work import WorkContext

    async def is_interesting(candidate):
        await trio.lowlevel.checkpoint()
        return oracle(candidate)

    async def run():
        work, order = WorkContext(parallelism=1), sort_key_for_initial(data)
        problem = BasicReductionProblem(data, is_interesting, work, sort_key=order)
        await ShrinkRay(problem, python_reducer=name.endswith(".py")).run()
        return problem.current_test_case

    return trio.run(run)


def measure(tool, case):
    warnings.simplefilter("ignore")
    name, data, fails = build(case)
    answers, stops = {data: True}, []

    def stop(*_):
        stops.append(True)
        raise Stopped

    def oracle(candidate):
        if candidate not in answers:
            if len(answers) > MOST_CALLS:
                stop()
            signal.setitimer(signal.ITIMER_PROF, IDLE_SECONDS)
            try:
                answers[candidate] = bool(fails(candidate))
            except Exception:
                answers[candidate] = False
        return answers[candidate]

    assert fails(data)
    signal.signal(signal.SIGPROF, stop)
    with suppress(Stopped):
        tool(name, data, oracle)
    signal.setitimer(signal.ITIMER_PROF, 0)
    result = min((candidate for candidate in answers if answers[candidate]), key=len)
    calls = f"{len(answers) - 1:,}{'+' * bool(stops)}"
    reached = list(answers).index(result)
    return {"cell": f"{len(result)} in {calls} ({reached:,})", "result": repr(result)}


def main(python, *names):
    print("| Case | Bytes | stress-stack | picire | shrinkray |\n|---|---|---|---|---|")
    for name in names or CASES:
        results = [measure(ours, CASES[name])]
        for tool in ("picire", "shrinkray"):
            command = [python, __file__, "--tool", tool, name]
            results.append(json.loads(subprocess.check_output(command)))
        cells = " | ".join(result["cell"] for result in results)
        print(f"| `{name}` | {len(build(CASES[name])[1]):,} | {cells} |", flush=True)
        print(*(result["result"] for result in results), sep="\n", file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "--tool":
        rival = {"picire": picire, "shrinkray": shrinkray}[sys.argv[2]]
        print(json.dumps(measure(rival, CASES[sys.argv[3]])))
    else:
        main(*sys.argv[1:])
