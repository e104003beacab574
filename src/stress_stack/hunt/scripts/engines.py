"""Run a fuzzing engine for a time, and start it again whenever an input brings it down.

Every harness writes the failing inputs that it survives into the folder HUNT_FINDINGS.
"""

from __future__ import annotations

import hashlib
import math
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from .dictionary import dictionary, literals_of
from .run_command import end_group

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_REPORT_EVERY = 0.5
_LONGEST_START = 300
_KEPT_ALIKE = 3
_START_ATHERIS = (
    "import sys; sys.path[0] = '/opt/hunt'; from _hunt.fuzz_function import main; main()"
)


def fuzz(
    settings: dict[str, Any], request: dict[str, Any], modules: list[ModuleType], home: Path
) -> Iterator[dict[str, Any]]:
    """Gives an `EngineReport` twice a second. The last one has the files."""
    shutil.rmtree(home, ignore_errors=True)
    words = dictionary([*request["literals"], *literals_of(modules)])
    kind = _Go if settings["engine"] == "go-fuzz" else _LibFuzzer
    engine = kind(settings, request, home, words)
    packages = {module.__name__.partition(".")[0] for module in modules}
    engine.variables["HUNT_PACKAGES"] = " ".join(sorted(packages))
    began, problem, is_ready = time.monotonic(), "", False
    deadline = began + request["seconds"]
    while not problem and (left := deadline - time.monotonic()) > 0:
        child = engine.start(math.ceil(left))
        overdue = deadline + request["timeout"] + _LONGEST_START
        while not _has_ended(child) and (now := time.monotonic()) < overdue:
            yield engine.report(now - began)
            if engine.has_loaded and not is_ready:
                # A large package or corpus may take all of the round's time to load.
                deadline, is_ready = max(deadline, now + request["seconds"] / 2), True
            if is_ready and now > deadline:
                engine.stop(child)
        end_group(child.pid)
        problem = engine.collect(child.wait())
        yield engine.report(time.monotonic() - began)
    yield {
        **engine.report(time.monotonic() - began),
        "is_done": True,
        "problem": problem,
        "corpus": [path.read_bytes().decode("latin-1") for path in engine.useful()],
        "findings": [path.read_bytes().decode("latin-1") for path in engine.findings.iterdir()],
    }


def _has_ended(child: subprocess.Popen[bytes]) -> bool:
    try:
        child.wait(_REPORT_EVERY)
    except subprocess.TimeoutExpired:
        return False
    return True


def _name(data: bytes) -> str:
    """As both engines' harnesses name an input."""
    return hashlib.sha1(data).hexdigest()


class _Engine:
    count = coverage = re.compile("")
    """What it prints of the inputs of this start, and of the coverage so far."""

    def __init__(
        self, settings: dict[str, Any], request: dict[str, Any], home: Path, words: list[bytes]
    ) -> None:
        self.settings, self.request, self.home = settings, request, home
        self.corpus, self.findings, self.fatal = home / "corpus", home / "findings", home / "fatal"
        for folder in (self.corpus, self.findings, self.fatal):
            folder.mkdir(parents=True)
        for text in request["corpus"]:
            (self.corpus / _name(data := text.encode("latin-1"))).write_bytes(data)
        self.variables = {
            **os.environ,
            "HUNT_FINDINGS": str(self.findings),
            "HUNT_MEMORY": str(request["memory"]),
        }
        self.starts = self._earlier_inputs = self._best = 0
        self.has_loaded = False
        self._log = home / "log"
        self._deaths: dict[str, list[Path]] = {}
        self.prepare(words)

    def prepare(self, words: list[bytes]) -> None:
        raise NotImplementedError

    def command(self, seconds: int) -> list[str]:
        raise NotImplementedError

    def stop(self, child: subprocess.Popen[bytes]) -> None:
        """Ask it to end, unless its command has done so."""

    def fatal_inputs(self, log: str) -> list[Path]:
        """Called after each start. The inputs that ended it, which are no longer in the corpus."""
        raise NotImplementedError

    def useful(self) -> list[Path]:
        """The inputs of the corpus that add coverage."""
        raise NotImplementedError

    def start(self, seconds: int) -> subprocess.Popen[bytes]:
        self.starts += 1
        with self._log.open("wb") as log:
            return subprocess.Popen(
                self.command(seconds),
                cwd=self.settings["engine_start"],
                env=self.variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def report(self, seconds: float) -> dict[str, Any]:
        end = self._end_of_log()
        self._best = max([self._best, *map(int, self.coverage.findall(end))])
        # A function that is written in C gives atheris no coverage.
        self.has_loaded |= bool(self._best) or "\tINITED " in end
        return {
            "seconds": seconds,
            "inputs": self._earlier_inputs + max([0, *map(int, self.count.findall(end))]),
            "coverage": self._best,
            "failures": len(list(self.findings.iterdir())),
        }

    def collect(self, status: int) -> str:
        """After it has ended. Gives the end of its log if starting it again is of no use."""
        self._earlier_inputs = self.report(0)["inputs"]
        log = self._log.read_text(errors="replace")
        self._log.write_bytes(b"")
        fatal = self.fatal_inputs(log)
        for path in fatal:
            cause = re.findall(r"(?m)^SUMMARY: .*", log)
            alike = self._deaths.setdefault("".join(cause[-1:]), [])
            if (kept := self.findings / _name(path.read_bytes())) not in alike:
                alike.append(kept)
            path.replace(kept)
            alike.sort(key=lambda each: each.stat().st_size if each.exists() else sys.maxsize)
            if alike[_KEPT_ALIKE:]:
                alike.pop().unlink(missing_ok=True)
        is_stuck = status and not fatal
        return (log[-2000:] or f"It exited with {status}.") if is_stuck else ""

    def _end_of_log(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 2**15))
            return log.read().decode(errors="replace")


class _LibFuzzer(_Engine):
    """atheris is libFuzzer too."""

    count = re.compile(r"(?m)^(?:#|stat::number_of_executed_units: )(\d+)(?:\t|$)")
    coverage = re.compile(r"(?m)^#\d+\t(?:INITED|NEW|REDUCE).* cov: (\d+)")

    def prepare(self, words: list[bytes]) -> None:
        lines = ('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words)
        (self.home / "dictionary").write_text("".join(lines) or '"\\x00"\n')
        (self.home / "features").mkdir()
        self._has_read_all = False
        # The stack is read when the input is replayed.
        self.variables["ASAN_OPTIONS"] = f"{self.variables.get('ASAN_OPTIONS', '')}:symbolize=0"
        self.variables["RUST_BACKTRACE"] = "0"

    def command(self, seconds: int) -> list[str]:
        request = self.request
        flags = {
            "dict": self.home / "dictionary",
            "features_dir": self.home / "features",
            "artifact_prefix": f"{self.fatal}/",
            "seed": (request["seed"] + 1000 * self.starts) % 2**31 or 1,
            "timeout": request["timeout"],
            "rss_limit_mb": request["memory"] // 2**20,
            "max_len": max([request["longest"], *map(len, request["corpus"])]),
            "len_control": 100,
            "use_value_profile": int(request["follows_values"]),
            "entropic_scale_per_exec_time": 1,
            "close_fd_mask": 3,
            "detect_leaks": 0,
            "print_funcs": 0,
            "print_final_stats": 1,
            "reload": 0,
        }
        is_python = self.settings["engine"] == "atheris"
        program = [sys.executable, "-c", _START_ATHERIS] if is_python else [request["program"]]
        return [*program, *(f"-{flag}={value}" for flag, value in flags.items()), str(self.corpus)]

    def stop(self, child: subprocess.Popen[bytes]) -> None:
        # Until it counts its inputs, it may not yet have a handler.
        if self.count.search(self._end_of_log()):
            child.send_signal(signal.SIGUSR1)

    def fatal_inputs(self, log: str) -> list[Path]:
        self._has_read_all |= "\tINITED " in log
        for path in self.fatal.glob("slow-unit-*"):
            path.unlink()
        found = list(self.fatal.iterdir())
        for path in found:
            (self.corpus / _name(path.read_bytes())).unlink(missing_ok=True)
        return found

    def useful(self) -> list[Path]:
        """It leaves a file of features for each input that it keeps."""
        kept = {path.name for path in (self.home / "features").iterdir()}
        return [p for p in self.corpus.iterdir() if p.name in kept or not self._has_read_all]


class _Go(_Engine):
    """See backends/go/scripts/harness.go.in."""

    count = re.compile(r"execs: (\d+)")
    coverage = re.compile(r"(?:initial coverage bits|total bits): (\d+)")
    # A word that the harness has spliced in becomes a part of the input only at the next start.
    _SLICE = 3

    def prepare(self, words: list[bytes]) -> None:
        (self.home / "words").mkdir()
        for number, word in enumerate(words):
            (self.home / "words" / str(number)).write_bytes(word)
        self.variables.update(HUNT_WORDS=str(self.home / "words"), GODEBUG="fuzzdebug=1")
        self.variables["HUNT_CORPUS"] = str(self.home / "seeds")
        self._crashers = Path(self.settings["engine_start"], "testdata/fuzz/FuzzHunt")

    def command(self, seconds: int) -> list[str]:
        # It gives each seed a tenth of a second, in order, so a fixed order would starve the last.
        self._seeds = sorted(self.corpus.iterdir())
        random.Random(self.request["seed"] + self.starts).shuffle(self._seeds)
        shutil.rmtree(ordered := self.home / "seeds", ignore_errors=True)
        ordered.mkdir()
        for number, seed in enumerate(self._seeds):
            (ordered / f"{number:06}").symlink_to(seed)
        return [
            *("sh", "-c", f'ulimit -d {self.request["memory"] // 1024}; exec "$@"', "sh"),
            *(self.request["program"], "-test.run=^$", "-test.fuzz=^FuzzHunt$", "-test.parallel=1"),
            f"-test.fuzzcachedir={self.home}/cache",
            f"-test.fuzztime={min(seconds, self._SLICE + len(self._seeds) // 200)}s",
            "-test.fuzzminimizetime=0x",
        ]

    def fatal_inputs(self, log: str) -> list[Path]:
        for number in re.findall(r"seed corpus entry: FuzzHunt/seed#(\d+)", log)[:1]:
            self._seeds[int(number)].rename(self.fatal / "seed")
        if "initial coverage bits" in log:
            for number in re.findall(r"initial input.* id: seed#(\d+), new bits: 0,", log):
                self._seeds[int(number)].unlink(missing_ok=True)
        self._export(self.fatal)
        if (cache := self.home / "cache/FuzzHunt").is_dir():
            self._crashers.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(str(cache), self._crashers)
            self._export(self.corpus)
        return list(self.fatal.iterdir())

    def useful(self) -> list[Path]:
        return list(self.corpus.iterdir())

    def _export(self, folder: Path) -> None:
        """The harness writes the inputs that the engine's own files stand for."""
        if self._crashers.is_dir():
            subprocess.run(
                [self.request["program"], "-test.run=^FuzzHunt$"],
                cwd=self.settings["engine_start"],
                env={**self.variables, "HUNT_CORPUS": "", "HUNT_EXPORT": str(folder)},
                capture_output=True,
                check=False,
            )
            shutil.rmtree(self._crashers)
