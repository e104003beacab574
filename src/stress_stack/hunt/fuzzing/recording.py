"""The inputs that a repository's tests pass to the hunted function, from one run of the suite."""

import re
from dataclasses import dataclass, replace

from stress_stack.backends.fuzzer import RECORD, Recording
from stress_stack.domain.files import Digest
from stress_stack.engine.context import Context
from stress_stack.engine.step import Step
from stress_stack.environment.run_tests import TestEnvironment, verifier_process
from stress_stack.sandbox.process import OUTPUTS, Process
from stress_stack.store.trees import Tree

_SECONDS = 180
_HEADER = re.compile(rb"([tbp])(\d{1,7})\n")
_FORMS = {frozenset([b"b"]): "bytes", frozenset([b"p"]): "path"}


@dataclass(frozen=True)
class RecordedInputs:
    inputs: tuple[bytes, ...] = ()
    form: str = ""
    """The value of `takes` that fits them all, unless that is text."""


@dataclass(frozen=True)
class RecordSuite(Step[Digest]):
    """Its result is a blob, as `RECORD` describes. A slow suite is stopped, and gives a part."""

    kind = "hunt-record"

    process: Process

    def run(self, context: Context) -> Digest:
        outputs = Tree(context.objects, context.run(self.process).outputs)
        return context.objects.put(outputs.get("inputs", b""))


def recorded_inputs(
    context: Context, environment: TestEnvironment, tree: Tree, recording: Recording
) -> RecordedInputs:
    objects, tree = context.objects, tree.edit(recording.tree)
    request = environment.whole_suite(tree)
    request = replace(request, paths=recording.test_paths or request.paths, sources=(), watched=())
    layer = Tree(objects, environment.project_layer).edit(recording.project_layer)
    verifier = environment.verifier(objects, request, None)
    process = verifier_process(
        environment.recipe, layer.digest, verifier.digest, tree.digest, environment.limits
    )
    seconds = min(_SECONDS, environment.limits.seconds // 2)
    script = f'timeout -s KILL {seconds} "$@"; head -c {2**24} {RECORD} > {OUTPUTS}/inputs'
    step = RecordSuite(replace(process, argv=("sh", "-c", script, "sh", *process.argv)))
    return _parsed(objects.get(context.get(step)))


def _parsed(record: bytes) -> RecordedInputs:
    """Tests that run at once may garble an entry. The next one is then searched for."""
    found, at = {}, 0
    while header := _HEADER.search(record, at):
        at = header.end() + int(header[2])
        found[record[header.end() : at]] = header[1]
    return RecordedInputs(tuple(found), _FORMS.get(frozenset(found.values()), ""))
