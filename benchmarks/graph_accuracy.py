"""Compares the graph's calls with those seen while each repository's tests run.

Usage: graph_accuracy.py FOLDER_OF_REPOSITORIES

docs/figures.md has the method. Each repository gets a `.stress_stack` folder.
"""

import argparse
import json
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from stress_stack.domain.errors import BuildError, StressStackError
from stress_stack.domain.files import Role
from stress_stack.domain.symbols import EdgeKind, SymbolKind
from stress_stack.engine.context import recall
from stress_stack.engine.planner import Finished
from stress_stack.environment.plan import DEPS
from stress_stack.environment.run_tests import log_tail
from stress_stack.knowledge.graph import symbols_by_line
from stress_stack.knowledge.stage_names import GRAPH
from stress_stack.pipeline.apply import apply
from stress_stack.pipeline.compiler import compile_spec
from stress_stack.pipeline.invocation import Invocation
from stress_stack.sandbox.process import OUTPUTS, PROJECT, TREE, Process
from stress_stack.store.trees import Tree

TRACER = "/opt/tracer"
START = f"""
if [ -d {PROJECT}/tree ]; then cp -R {PROJECT}/tree/. .; fi
cd "./$1" && shift && exec python {TRACER}/call_tracer.py {TREE} {OUTPUTS}/seen.json "$@"
"""
HEADINGS = ("Repository", "Commit", "Callers", "Precision", "Recall, written", "Recall, all")


@dataclass(frozen=True)
class Pairs:
    """Sets of (caller, callee)."""

    claimed: frozenset
    """In the graph."""
    testable: frozenset
    """In the graph, at a line that ran."""
    written: frozenset
    """Seen at a call expression."""
    seen: frozenset

    def from_files(self, paths):
        def kept(pairs):
            return frozenset(pair for pair in pairs if pair[0].partition("::")[0] in paths)

        return Pairs(*map(kept, (self.claimed, self.testable, self.written, self.seen)))

    def figures(self):
        return (
            share(self.testable, self.seen),
            share(self.written, self.claimed),
            share(self.seen, self.claimed),
        )


def share(whole, other):
    part = len(whole & other)
    return f"{part / len(whole):.1%} ({part:,} of {len(whole):,})" if whole else "nothing to count"


def trace(compilation, environment):
    objects, layout = compilation.job.objects, environment.layout
    script = Path(__file__).with_name("call_tracer.py")
    arguments = (*environment.options, *(f"{TREE}/{path}" for path in layout.suite_paths))
    roots = ":".join(f"{TREE}/{root}".rstrip("/") for root in layout.import_roots)
    tracer = Tree.of(objects, {script.name: script.read_bytes()})
    process = Process(
        "trace the tests' calls",
        ("sh", "-c", START, "sh", layout.root, *arguments),
        environment.recipe,
        compilation.job.tree.digest,
        mounts=((PROJECT, environment.project_layer), (TRACER, tracer.digest)),
        variables=(*environment.variables, ("PYTHONPATH", roots)),
        limits=replace(environment.limits, seconds=4 * environment.limits.seconds),
    )
    result = compilation.sandbox.run(process, Event())
    outputs = Tree(objects, result.outputs)
    if "seen.json" not in outputs:
        raise BuildError(f"The traced run left nothing:\n{log_tail(objects, result.log)}")
    print(f"  {log_tail(objects, result.log, 1)}", file=sys.stderr)
    return json.loads(outputs["seen.json"])


def compare(graph, seen):
    by_file = defaultdict(list)
    for symbol in graph.symbols:
        by_file[symbol.path].append(symbol)
    holders = {file.path: symbols_by_line(by_file[file.path]) for file in graph.files}
    # The line tells apart definitions of one name, such as a property and its setter.
    targets = {
        (s.path, s.name.partition("#")[0], 0 if s.kind is SymbolKind.CLASS else s.start): s.id
        for s in graph.symbols
    }

    def pairs(calls):
        for file, line, target_file, name, start in calls:
            path, target = relative(file), targets.get((relative(target_file), name, start))
            if target and path in holders:
                yield holders[path].get(line, path), target

    ran = {(relative(file), line) for file, line in seen["lines"]}
    calls = [edge for edge in graph.edges if edge.kind is EdgeKind.CALLS]
    testable = [edge for edge in calls if (edge.source.partition("::")[0], edge.line) in ran]
    return Pairs(
        frozenset((edge.source, edge.target) for edge in calls),
        frozenset((edge.source, edge.target) for edge in testable),
        frozenset(pairs(seen["written"])),
        frozenset(pairs(seen["written"] + seen["implicit"])),
    )


def relative(file):
    return file.removeprefix(f"{TREE}/")


def measure(repository):
    spec, stages = Invocation(str(repository)).load(), (DEPS.id, GRAPH.id)
    apply(spec, stages=stages)
    compilation, done = compile_spec(spec, stages), Finished()
    for node in compilation.nodes:
        done[node.ref] = recall(compilation.target.store, node.step(done))
    graph = done[GRAPH].load(compilation.job.objects)
    pairs = compare(graph, trace(compilation, done[DEPS].environment))
    for name, role in (("source", Role.SOURCE), ("tests", Role.TEST)):
        own = pairs.from_files({file.path for file in graph.files if file.role is role})
        yield (repository.name, compilation.job.base.commit[:7], name, *own.figures())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder of clones of Python repositories")
    folder = parser.parse_args().folder
    repositories = sorted(path.parent for path in folder.glob("*/.git"))
    if not repositories:
        parser.error(f"{folder} holds no clone.")
    print(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    status = 0
    for repository in repositories:
        print(f"{repository.name}: building and tracing", file=sys.stderr)
        try:
            for row in measure(repository):
                print(f"| {' | '.join(row)} |", flush=True)
        except StressStackError as error:
            print(f"{repository.name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
