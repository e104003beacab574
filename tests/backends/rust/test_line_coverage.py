"""Profiles that the test runner can't read itself go to LLVM's tools, if the toolchain has them."""

import subprocess
from types import SimpleNamespace

from stress_stack.backends.rust.runner.line_coverage import LineCoverage

# No toolchain has these by default, so scripts stand in for them.
TOOLS = {
    "llvm-profdata": 'cp "$5" "$4"',
    "llvm-cov": "printf '%s\\n' SF:$TREE/src/lib.rs DA:1,4 DA:2,0 end_of_record SF:/std.rs DA:3,1",
}


def test_llvms_tools_read_a_format_that_is_unknown(tmp_path):
    def run(argv, on_line, quiet):
        done = subprocess.run(argv, env={"TREE": tmp_path}, capture_output=True, text=True)
        for line in done.stdout.splitlines():
            on_line(line)
        return SimpleNamespace(status=done.returncode)

    (tmp_path / "bin").mkdir()
    for name, script in TOOLS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    (tmp_path / "program").write_bytes(b"of another kind than ELF")
    covered, notes = [], []
    session = SimpleNamespace(
        tree=str(tmp_path),
        scratch=str(tmp_path),
        request=SimpleNamespace(cover=["src/lib.rs"]),
        run=run,
        note=notes.append,
        cover=lambda *what: covered.append(what),
    )
    coverage = LineCoverage(session, str(tmp_path / "lib"))
    (tmp_path / "profiles/1.profraw").write_bytes(b"counters")
    coverage.collect("test", [str(tmp_path / "program")])
    coverage.report()
    assert (covered, notes) == ([("src/lib.rs", {1, 2}, {"test": {1}})], [])
