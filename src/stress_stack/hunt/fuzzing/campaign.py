"""One round of the engine: hand it the corpus, follow its progress, and replay what it found."""

import random
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from threading import Event

from stress_stack.backends.fuzzer import PROGRAM
from stress_stack.domain.errors import BuildError
from stress_stack.domain.logs import excerpt
from stress_stack.domain.prose import counted
from stress_stack.engine.scheduler import in_parallel
from stress_stack.environment.job import limits_of
from stress_stack.hunt.environment import input_name
from stress_stack.hunt.failure import HuntInput
from stress_stack.hunt.fuzzing.corpus import CORPUS, read_corpus, update_corpus
from stress_stack.hunt.fuzzing.seeds import Seeds, seeds_of
from stress_stack.hunt.fuzzing.stretching import stretched
from stress_stack.hunt.hunted_call import HuntedCall
from stress_stack.hunt.sandbox_server import EngineReport
from stress_stack.hunt.session import HuntSession
from stress_stack.hunt.state import InputOrigin, QueuedFailure, thinned
from stress_stack.hunt.target import SLOW_SECONDS

_BARS = "▁▂▃▄▅▆▇█"
_SHOWN_BARS = 16
_MOST_POINTS = 12
_USUAL_LENGTH = 4096
# Python's recursion limit is 1,000. A native stack takes far more to fill.
_DEPTHS = {"atheris": 1200}
_NATIVE_DEPTH = 100_000


@dataclass(frozen=True)
class FuzzedRound:
    inputs: int
    hits: list[QueuedFailure]
    timeline: tuple[tuple[float, int], ...]
    """Seconds into the round, each with the coverage by then."""
    corpus: int


class Campaign:
    def __init__(self, session: HuntSession, call: HuntedCall) -> None:
        self._session = session
        self._call = call
        self._seeds: Seeds = seeds_of(session.environment, call, session.hunt.samples)
        self._unread: Collection[bytes] = self._seeds.inputs
        self._is_text = call.takes(session.hunt) == "text"
        self._is_stretching = True
        self._replayed: set[bytes] = set()

    def run(
        self, number: int, seconds: int, generated: Iterable[bytes], variants: Sequence[str]
    ) -> FuzzedRound:
        """Each of the session's jobs is an engine of its own. Their corpora are then joined."""
        session, engine = self._session, self._call.fuzzer.engine
        folder, seed = session.folder.path / CORPUS, session.hunt.seed + number
        kept = read_corpus(folder)
        if self._unread or number == 1:
            more = f", and its corpus of {len(kept):,}" if kept else ""
            session.announce(f"{engine} starts from {self._seeds.account}{more}")
        given = list(dict.fromkeys((*kept, *self._unread, *generated)))
        reports = [EngineReport()] * session.jobs
        timeline: list[tuple[float, int]] = []
        cancel = Event()

        def follow(job: int) -> None:
            request = self._request(given, seconds, seed + 100_003 * job)
            for reports[job] in session.target().fuzz(request):
                if cancel.is_set():
                    return
                if coverage := max(report.coverage for report in reports):
                    timeline.append((round(max(r.seconds for r in reports), 1), coverage))
                session.say(f"round {number}, {self._progress(reports, timeline)}")

        in_parallel(follow, range(session.jobs), session.jobs, cancel)
        for report in (report for report in reports if report.problem):
            problem = f"{engine} stopped:\n{excerpt(report.problem, 12)}"
            if not any(each.coverage for each in reports):
                raise BuildError(problem, "Set `fuzz_time: 0` to hunt with generated inputs alone.")
            session.announce(problem)
        useful = {text.encode("latin-1") for report in reports for text in report.corpus}
        if useful:
            update_corpus(folder, kept, useful)
            self._unread = ()
        found = {text.encode("latin-1") for report in reports for text in report.findings}
        origin = InputOrigin(number, seed, engine, session.inputs.digest)
        hits = self._replay(origin, found, "")
        hits += self._stretch(replace(origin, profile="stretched"), list(useful - found))
        # The engine sees neither the output nor the other builds.
        for variant in ("", *variants) if session.hunt.patterns else variants:
            hits += self._replay(origin, useful.difference(() if variant else kept), variant)
        return FuzzedRound(
            sum(report.inputs for report in reports),
            hits,
            tuple(thinned(timeline, _MOST_POINTS)),
            len(useful or kept),
        )

    def _stretch(self, origin: InputOrigin, corpus: list[bytes]) -> list[QueuedFailure]:
        """One input that is slow ends this for the run, since the others would be slow too."""
        hits: list[QueuedFailure] = []
        depth = _DEPTHS.get(self._call.fuzzer.engine, _NATIVE_DEPTH)
        for data in stretched(corpus, depth, random.Random(origin.seed)):
            if self._is_stretching:
                began = time.monotonic()
                hits += self._replay(origin, [data], "")
                self._is_stretching = time.monotonic() - began < SLOW_SECONDS
        return hits

    def _request(self, corpus: list[bytes], seconds: int, seed: int) -> dict[str, object]:
        """After each plateau, the engine turns to comparisons or to longer inputs."""
        session, evolutions = self._session, self._session.state.evolutions
        return {
            "program": PROGRAM,
            "corpus": [data.decode("latin-1") for data in corpus],
            "literals": self._seeds.literals,
            "seconds": seconds,
            "seed": seed,
            "timeout": session.hunt.timeout,
            "memory": limits_of(session.loaded.spec).memory * 2 // 3,
            "follows_values": evolutions % 2,
            "longest": _USUAL_LENGTH * 4 ** (evolutions // 2 % 3),
        }

    def _progress(self, reports: list[EngineReport], timeline: list[tuple[float, int]]) -> str:
        earlier = [count for each in self._session.state.rounds for _, count in each.timeline]
        counts = [*earlier, *(count for _, count in timeline)] or [0]
        shown = thinned(counts, _SHOWN_BARS)
        low, span = min(shown), max(shown) - min(shown) or 1
        bars = "".join(_BARS[(count - low) * (len(_BARS) - 1) // span] for count in shown)
        inputs, failing = sum(r.inputs for r in reports), sum(r.failures for r in reports)
        return f"{counted(inputs, 'input')}, {failing:,} failing, coverage {counts[-1]:,} {bars}"

    def _replay(
        self, origin: InputOrigin, inputs: Iterable[bytes], variant: str
    ) -> list[QueuedFailure]:
        """Only a failure that the hunt's own run of the target shows is believed."""
        session = self._session
        target, name = session.target(variant), input_name(session.hunt)
        if self._is_text:
            inputs = (data.decode(errors="ignore").encode() for data in inputs)
        wanted = sorted(set(inputs).difference(() if variant else self._replayed))

        def replay(data: bytes) -> QueuedFailure | None:
            session.say(f"round {origin.round}, replaying {counted(len(wanted), 'input')}")
            case = HuntInput({name: data}, valid=False)
            failure = target.classifier.failure(target.run(case), case)
            if failure and session.classifier.rule(failure).fault == "target":
                return QueuedFailure.of(replace(origin, variant=variant), failure, case)
            return None

        self._replayed.update(() if variant else wanted)
        return list(filter(None, in_parallel(replay, wanted, session.jobs, Event())))
