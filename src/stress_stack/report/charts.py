"""The geometry of the views' charts: the funnel, the timelines and the coverage map."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stress_stack.domain.prose import counted
from stress_stack.engine.events import RunRecord, StepRecord
from stress_stack.hunt.state import HuntRound, thinned
from stress_stack.report.results import ModuleCoverage
from stress_stack.tasks.candidate import CandidateStatus
from stress_stack.tasks.select import Funnel

_MOST_POINTS = 500
_LOSS_NAMES = {
    CandidateStatus.DROPPED: "Dropped in mining",
    CandidateStatus.UNTRIED: "Not tried",
    CandidateStatus.ERRORED: "Stopped by an error",
    CandidateStatus.REJECTED: "Rejected by a gate",
    CandidateStatus.SPARE: "Validated, not selected",
}
_THINNEST = 1.5
MOST_PARTS = 100
_MOST_LANES = 8
_MOST_TICKS = 6
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)
_MOST_TILES = 120
# Tiles are as near to square as they can be in a map that is this much wider than it is high.
_ASPECT = 2.0


@dataclass(frozen=True)
class FunnelLevel:
    name: str
    count: int
    height: float
    """In percent of the chart, as `next_height` is."""
    next_height: float


@dataclass(frozen=True)
class LossGroup:
    """The candidates that were lost between two funnel_levels of the funnel."""

    status: CandidateStatus
    name: str
    reasons: list[tuple[tuple[str, str], int]]
    """Each gate or source with its reason, and how many it lost. The most frequent come first."""

    @property
    def count(self) -> int:
        return sum(count for _, count in self.reasons)


@dataclass(frozen=True)
class TimeSpan:
    label: str
    status: str
    tone: str
    """The style's name for its colour: ran, good, warn, bad or idle."""
    started: float
    seconds: float
    detail: str = ""


@dataclass(frozen=True)
class Track:
    """One row of a timeline, such as a stage with its steps as `parts`."""

    span: TimeSpan
    note: str = ""
    parts: tuple[TimeSpan, ...] = ()
    id: str = ""
    """The id of its own page, if it has one."""

    @property
    def tally(self) -> Counter[str]:
        return Counter(part.status for part in self.parts)

    @property
    def shown(self) -> list[TimeSpan]:
        """The longest parts, in the order in which they started."""
        longest = sorted(self.parts, key=lambda part: -part.seconds)[:MOST_PARTS]
        return sorted(longest, key=lambda part: part.started)

    @property
    def lanes(self) -> list[list[TimeSpan]]:
        """Parts that ran side by side are on different lanes, while there are enough."""
        lanes: list[list[TimeSpan]] = []
        for part in self.shown:
            first_free = min(lanes, key=lambda lane: _end(lane[-1]), default=None)
            # Times are rounded, so one may seem to start just before the last has ended.
            is_busy = first_free is None or _end(first_free[-1]) > part.started + 0.002
            if first_free is None or (is_busy and len(lanes) < _MOST_LANES):
                lanes.append([part])
            else:
                first_free.append(part)
        return lanes


@dataclass(frozen=True)
class Timeline:
    tracks: tuple[Track, ...]
    seconds: float

    @classmethod
    def of(cls, tracks: Iterable[Track]) -> "Timeline":
        ordered = tuple(sorted(tracks, key=lambda track: track.span.started))
        return cls(ordered, max((_end(track.span) for track in ordered), default=0) or 0.001)

    def percent(self, seconds: float) -> str:
        return f"{100 * seconds / self.seconds:.2f}%"

    @property
    def ticks(self) -> list[float]:
        least = self.seconds / _MOST_TICKS
        power = 10 ** math.floor(math.log10(least))
        decimal = next(power * n for n in (1, 2, 5, 10) if power * n >= least)
        step = decimal if least < 1 else next((n for n in _TICK_SECONDS if n >= least), decimal)
        return [n * step for n in range(_MOST_TICKS) if n * step < self.seconds * 0.9]


@dataclass(frozen=True)
class Tile:
    """A module on the coverage map, with an area by its statements. The box is in percent."""

    module: ModuleCoverage
    x: float
    y: float
    width: float
    height: float


def funnel_levels(funnel: Funnel) -> list[FunnelLevel]:
    names = ("examined", "candidates", "tried", "validated", "shipped")
    counts = [getattr(funnel, name) for name in names]
    heights = [count and round(max(100 * count / max(counts), _THINNEST), 2) for count in counts]
    return list(map(FunnelLevel, names, counts, heights, [*heights[1:], heights[-1]]))


def loss_groups(funnel: Funnel) -> list[LossGroup]:
    reasons: dict[CandidateStatus, Counter[tuple[str, str]]] = {
        status: Counter() for status in CandidateStatus
    }
    for loss in funnel.losses:
        source = str(loss.source) if loss.status is CandidateStatus.DROPPED else ""
        reasons[loss.status][loss.gate or source, loss.reason] += loss.count
    return [
        LossGroup(s, name, reasons[s].most_common())
        for s, name in _LOSS_NAMES.items()
        if reasons[s]
    ]


def timeline_of(run: RunRecord) -> Timeline:
    parts: dict[str, list[TimeSpan]] = defaultdict(list)
    for step in run.steps:
        if step.id != step.stage:
            parts[step.stage].append(_span(step))
    stages = {step.id: step for step in run.steps if step.id == step.stage}
    tracks = [Track(_span(step), step.reason, tuple(parts[name])) for name, step in stages.items()]
    tracks += [_interrupted(name, own) for name, own in parts.items() if name not in stages]
    return Timeline.of(tracks)


def tiles(modules: Sequence[ModuleCoverage]) -> list[Tile]:
    """`modules` come largest first. This is the squarified layout of Bruls and others."""
    waiting, rest = list(modules[:_MOST_TILES]), modules[_MOST_TILES:]
    if rest:
        sums = sum(m.statements for m in rest), sum(m.covered for m in rest)
        waiting.append(ModuleCoverage(counted(len(rest), "smaller module"), *sums))
    placed: list[Tile] = []
    x, y, width, height = 0.0, 0.0, _ASPECT, 1.0
    while waiting:
        scale = width * height / sum(module.statements for module in waiting)
        is_column, side = width >= height, min(width, height)
        areas = _strip([module.statements * scale for module in waiting], side)
        depth, along = sum(areas) / side, 0.0
        for area in areas:
            length = area / depth
            box = (x, y + along, depth, length) if is_column else (x + along, y, length, depth)
            percents = (100 * n / unit for n, unit in zip(box, (_ASPECT, 1) * 2, strict=True))
            placed.append(Tile(waiting.pop(0), *(round(n, 3) for n in percents)))
            along += length
        if is_column:
            x, width = x + depth, width - depth
        else:
            y, height = y + depth, height - depth
    return placed


def _interrupted(stage: str, parts: Sequence[TimeSpan]) -> Track:
    started = min(part.started for part in parts)
    span = TimeSpan(stage, "stopped", "warn", started, max(map(_end, parts)) - started)
    return Track(span, "", tuple(parts))


def _span(step: StepRecord) -> TimeSpan:
    tone = {"cached": "good", "failed": "bad"}.get(step.status, "ran")
    label = step.id.removeprefix(f"{step.stage}:")
    return TimeSpan(label, step.status.value, tone, step.started, step.seconds, step.summary)


def _end(span: TimeSpan) -> float:
    return span.started + span.seconds


def _strip(areas: list[float], side: float) -> list[float]:
    """The areas of the next strip. It takes one more while that improves its worst shape."""

    def worst(count: int) -> float:
        depth = sum(areas[:count]) / side
        return max(max(area / depth**2, depth**2 / area) for area in areas[:count])

    count = 1
    while count < len(areas) and worst(count + 1) <= worst(count):
        count += 1
    return areas[:count]


@dataclass(frozen=True)
class CoverageCurve:
    points: str
    """For an SVG polyline, in percent."""
    first: int
    last: int
    most: int
    seconds: float
    corpus: int


def coverage_curve(rounds: Sequence[HuntRound]) -> CoverageCurve | None:
    """A hunt's coverage against the time that its engine has run. None if it had no engine."""
    counts: list[tuple[float, int]] = []
    for each in rounds:
        start = counts[-1][0] if counts else 0
        counts += [(start + seconds, count) for seconds, count in each.timeline]
    if not counts:
        return None
    (seconds, last), most = counts[-1], max(count for _, count in counts)
    shown = [(0, 0), *thinned(counts, _MOST_POINTS)]
    points = (f"{100 * at / (seconds or 1):.2f},{100 - 100 * n / most:.2f}" for at, n in shown)
    corpus = next(each.corpus for each in reversed(rounds) if each.timeline)
    return CoverageCurve(" ".join(points), counts[0][1], last, most, seconds, corpus)
