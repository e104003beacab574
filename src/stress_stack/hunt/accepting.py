"""What a role's fix must pass: the bug's inputs, a regression test, and the gate."""

from pathlib import Path

from stress_stack.backends.language_choice import layout_or_bare
from stress_stack.domain.errors import BuildError, InputError
from stress_stack.domain.prose import listed
from stress_stack.domain.testing import Outcome
from stress_stack.environment.opening import open_job
from stress_stack.environment.plan import resolving
from stress_stack.environment.test_runs import RunTests
from stress_stack.hunt.failure import Kind
from stress_stack.hunt.hunter import Hunter
from stress_stack.hunt.state import Bug
from stress_stack.hunt.subject import varied
from stress_stack.hunt.verifying import objection
from stress_stack.store.trees import Tree
from stress_stack.store.worktrees import tree_of
from stress_stack.tasks.inline import Split
from stress_stack.tasks.statement.markdown import block, code
from stress_stack.workflow.gate import run_gate
from stress_stack.workflow.gate.proving import prove
from stress_stack.workflow.gate.rules import VERIFY, find_rules, require_trusted
from stress_stack.workflow.gate.verdict import Kind as GateKind


def gate_obstacle(hunter: Hunter) -> str | None:
    """Why no fix could be judged. It is asked before any is paid for."""
    if not (hunter.loaded.spec.gate.verify or hunter.ground.is_locked):
        return "set gate.verify to what runs the tests"
    if not _has_gate(hunter):
        return None
    loaded, root = hunter.loaded, hunter.ground.source.repository.root
    try:
        base, rules = find_rules(loaded, root, hunter.commit)
        require_trusted(loaded, rules, root, base)
    except InputError as error:
        return f"{error.cause} {error.cure}".rstrip(". ")
    return None


def refusal(hunter: Hunter, bug: Bug, folder: Path, commit: str) -> str | None:
    """Why `commit`, which is checked out in `folder`, is not accepted."""
    ground = hunter.ground
    hunter.say(f"verifying the fix of {bug.fingerprint}")
    try:
        if why := objection(hunter, bug, commit):
            return why
    except BuildError as error:
        return f"It does not build.\n{block(error.cause, 'text')}"
    finally:
        hunter.rest()
    with ground.source.repository.importer(ground.objects) as tree_at:
        after = tree_at(commit)
    if why := _untested(hunter, bug, folder, commit, after):
        return why
    if not _has_gate(hunter):
        return _regressions(hunter, after)
    verdict = run_gate(hunter.loaded, folder, base=hunter.commit, say=hunter.say)
    # Where the gate has no command, the suite stands in for one.
    if any((each.kind, each.subject) != (GateKind.VERIFY, VERIFY) for each in verdict.failures):
        return f"The gate failed.\n{block(verdict.summary, 'text')}"
    if verdict.commands:
        return None
    return _regressions(hunter, after) if ground.is_locked else "The gate has no verify command."


def _has_gate(hunter: Hunter) -> bool:
    return bool(hunter.loaded.spec.gate.verify or hunter.loaded.spec.gate.protected)


def _untested(hunter: Hunter, bug: Bug, folder: Path, commit: str, after: Tree) -> str | None:
    ground, hunt = hunter.ground, varied(hunter.hunt, bug.origin.variant)
    for layout in (ground.layout, layout_or_bare(ground.language, after, ground.folder or None)):
        tests = Split(layout, ground.language.inline).changed_tests(ground.source.tree, after)
        if any(path in after for path in tests):
            break
    else:
        return "It has no regression test."
    # The suite does not use the hunt's build, and a test of a hang would only hang.
    if not ground.is_locked or hunt.build or bug.failure.kind in (Kind.HANG, Kind.LIMIT):
        return None
    proof = prove(hunter.loaded, folder, hunter.commit, tree_of(folder, commit), hunter.say)
    if proof.failing or not proof.applies:
        return None
    return f"It has no regression test that fails without it: {code(proof.reason)}"


def _regressions(hunter: Hunter, after: Tree) -> str | None:
    """With no verify command, the project's own suite stands in for one."""
    context, before = hunter.ground.context, hunter.ground.source.tree
    environment = context.get(resolving(open_job(hunter.loaded)[1])).environment
    runs = [
        RunTests(environment, tree.digest, environment.whole_suite(tree))
        for tree in (before, after)
    ]
    old, new = (context.get(run).load(context.objects).having(Outcome.PASSED) for run in runs)
    broken = sorted(old - new)
    return f"It breaks tests that passed: {listed(map(code, broken), 10)}" if broken else None
