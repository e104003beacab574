"""The template engine, set up alike for the report and the dashboard."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from stress_stack.domain.prose import counted
from stress_stack.evaluation.attempt_records import CONTROLS
from stress_stack.evaluation.task_scores import exclusions
from stress_stack.report import charts, markup, search
from stress_stack.report.cost_plot import cost_plot


@cache
def environment(link: Callable[..., str], package: str | None = None) -> Environment:
    """`link` gives the address of a view. `package` has further templates, and serves them live."""
    packages = filter(None, (package, __package__))
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in packages]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(
        code=markup.code,
        phrase=markup.phrase,
        prose=markup.prose,
        visible=markup.visible,
        uncoloured=markup.uncoloured,
        counted=counted,
        number="{:,}".format,
        percent=_percent,
        duration=_duration,
        dollars=_dollars,
        moment=_moment,
    )
    templates.globals.update(
        link=link,
        live=package is not None,
        controls=CONTROLS,
        cost_plot=cost_plot,
        coverage_curve=charts.coverage_curve,
        exclusions=exclusions,
        funnel_levels=charts.funnel_levels,
        loss_groups=charts.loss_groups,
        origin_of=search.origin_of,
        tiles=charts.tiles,
        timeline_of=charts.timeline_of,
    )
    return templates


def _percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(round(share * 100), share > 0), 99 + (share >= 1)):d}%"


def _duration(seconds: float) -> str:
    if 0 < seconds < 0.9995:
        return f"{math.ceil(round(seconds * 1000, 3))} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s".removesuffix(" 0 s")
    return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")


def _moment(written: str) -> str:
    try:
        return f"{datetime.fromisoformat(written).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except ValueError:
        return written


def _dollars(amount: float | None) -> str:
    return "-" if amount is None else f"${amount:,.{2 if amount >= 1 or not amount else 3}f}"
