"""The graph's calls against those that a compiler finds. docs/figures.md has the figures.

    python benchmarks/compiler_calls/compare.py LANGUAGE REPOSITORY [COMPILER'S ARGUMENTS...]

It compiles on the host, outside any sandbox, so give it only code that you trust.
"""

import os
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from stress_stack.domain.files import Layout

HERE = Path(__file__).resolve().parent


def output(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def printed(*argv):
    """What was compiled, and the calls in it, each as two paths with their lines."""
    rows = [line.split("\t") for line in output(*argv).splitlines()]
    return [row[0] for row in rows if len(row) == 1], [row for row in rows if len(row) == 4]


def go(arguments, scratch):
    return printed("go", "run", HERE / "calls.go")


def javascript(arguments, scratch):
    return printed("node", HERE / "calls.cjs", *arguments)


def cpp(arguments, scratch):
    sources = [each for each in arguments if not each.startswith("-")]
    flags = [each for each in arguments if each.startswith("-")]
    defined, edges = {}, []
    for source in sources:
        output("gcc", *flags, "-w", "-O0", "-fcallgraph-info", "-c", source, "-o", scratch / "a.o")
        text = (scratch / "a.ci").read_text()
        for name, *place in re.findall(r'title: "(.*?)" label: ".*\\n(.*?):(\d+):\d+" }', text):
            defined[whole_object(name)] = place
        edges += re.findall(r'targetname: "(.*?)" label: "(.*?):(\d+):', text)
    calls = [(*at, *defined[whole_object(to)]) for to, *at in edges if whole_object(to) in defined]
    return sources, calls


def whole_object(mangled):
    """A constructor is defined under one name and called under another."""
    return re.sub(r"C[12](?=[EI])", "C", mangled)


def rust(arguments, scratch):
    flags = ("--emit=llvm-ir", "-g", "-Clink-dead-code", "-Ccodegen-units=1", "--cap-lints=allow")
    output("rustc", *flags, *arguments, "-o", scratch / "a.ll")
    text = (scratch / "a.ll").read_text()
    notes = dict(re.findall(r"^(![0-9]+) = (.*)", text, re.MULTILINE))

    def places(note):
        fields = dict(re.findall(r"(\w+): (![0-9]+|\d+)", notes[note]))
        scope = notes[note] if "file" in fields else notes[fields["scope"]]
        file = re.search(r'filename: "(.*?)"', notes[re.search(r"file: (!\d+)", scope)[1]])[1]
        return file, fields.get("line", 0)

    bodies = dict(re.findall(r'^define .*?@("[^"]+"|[\w.$]+)\(.* !dbg (!\d+)', text, re.MULTILINE))
    used = re.findall(r'(?:call|invoke) .*?@("[^"]+"|[\w.$]+)\(.*(?:\n +to .*)?!dbg (!\d+)', text)
    calls = [(*places(at), *places(bodies[name])) for name, at in used if name in bodies]
    # A generic function that nothing uses is not compiled.
    return [places(note) for note in bodies.values()], calls


def main(language, repository, *arguments):
    os.chdir(repository)
    paths = output("git", "ls-files", "-z").split("\0")
    files = {path: Path(path).read_bytes() for path in paths if Path(path).is_file()}
    with tempfile.TemporaryDirectory() as scratch:
        read, calls = globals()[language](arguments, Path(scratch))
    module = import_module(f"stress_stack.backends.{language}.syntax")
    graph = module.syntax().graph(files, Layout(()))
    symbols = {
        (each.path, line): each
        for each in sorted(graph.symbols, key=lambda each: each.start - each.end)
        for line in range(each.start, each.end + 1)
    }
    whole = {os.path.relpath(each) for each in read if isinstance(each, str)}
    heads = [(os.path.relpath(each[0]), int(each[1])) for each in read if isinstance(each, tuple)]
    judged = whole | {s.id for s in graph.symbols if s.path in whole}
    judged |= {symbols[at].id for at in heads if at in symbols}
    seen = set()
    for path, line, other, start in calls:
        caller = symbols.get((os.path.relpath(path), int(line)))
        callee = symbols.get((os.path.relpath(other), int(start)))
        # What begins below a symbol's head is local to it, as a closure is.
        is_symbol = callee and (int(start) < callee.body_start or int(start) == callee.start)
        # Rust puts derived code on the line of its type.
        is_derived = language == "rust" and any(s and s.kind == "class" for s in (caller, callee))
        if is_symbol and not is_derived:
            seen.add((caller.id if caller else os.path.relpath(path), callee.id))
    # Nothing is known of a body in a C or C++ file that was not compiled.
    unknown = {path for path in files if path.endswith((".c", ".cc", ".cpp"))} - whole
    edges = (edge for edge in graph.edges if edge.target.partition("::")[0] not in unknown)
    drawn = {(edge.source, edge.target) for edge in edges if edge.kind == "calls"}
    seen, drawn = ({(a, b) for a, b in pairs if a in judged and a != b} for pairs in (seen, drawn))
    for mark, pairs in (("not the compiler's", drawn - seen), ("not the graph's", seen - drawn)):
        print(*(f"{mark}: {caller} -> {callee}" for caller, callee in sorted(pairs)), sep="\n")
    both = len(drawn & seen)
    print(f"precision {both / len(drawn):.1%} ({both} of {len(drawn)})")
    print(f"recall {both / len(seen):.1%} ({both} of {len(seen)})")


if __name__ == "__main__":
    main(*sys.argv[1:])
