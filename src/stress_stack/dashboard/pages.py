"""What all views share: finding their results, links, paging, and the frame around a page."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from flask import Response, current_app, g, request, url_for

from stress_stack.agents.lessons import LessonStatus
from stress_stack.dashboard.state import DashboardState
from stress_stack.domain.errors import StressStackError
from stress_stack.report.results import ResultReader
from stress_stack.report.template_engine import environment

PAGE_ROWS = 50
# A list and the pages that it leads to share a filter, so that the way back finds it as it was.
_SHARED_FILTERS = (
    ({"tasks", "task"}, ("q", "source", "difficulty")),
    ({"graph"}, ("q", "page")),
    ({"dispatches", "dispatch"}, ("page",)),
)


@dataclass(frozen=True)
class ListPage[T]:
    """One page of a long list."""

    items: Sequence[T]
    total: int
    first: int
    """The position of its first item, from 1."""
    before: str | None
    after: str | None


def dashboard_state() -> DashboardState:
    shown: DashboardState = current_app.extensions["state"]
    return shown


def results() -> ResultReader:
    """The results of the target that the address names, or else of the first."""
    targets = dashboard_state().spec_state.targets
    return targets.get(request.args.get("target", "")) or next(iter(targets.values()))


def paginate[T](items: Sequence[T], size: int) -> ListPage[T]:
    last = max(1, -(-len(items) // size))
    number = min(max(request.args.get("page", 1, type=int), 1), last)

    def address(page: int) -> str | None:
        return link(request.endpoint or "", page=str(page)) if 0 < page <= last else None

    start = (number - 1) * size
    shown = items[start : start + size]
    return ListPage(shown, len(items), start + 1, address(number - 1), address(number + 1))


def filter_for(view: str) -> dict[str, str]:
    """What this request's address has that a link to `view` carries on."""
    keys = next((keys for views, keys in _SHARED_FILTERS if {view, request.endpoint} <= views), ())
    return {key: request.args[key] for key in keys if request.args.get(key, "").strip()}


def link(view: str, **values: str) -> str:
    """An empty value takes that part of the filter away."""
    values = {key: value for key, value in (filter_for(view) | values).items() if value}
    # A file's name need not be valid Unicode, and an address must be.
    valid = {key: value.encode(errors="replace").decode() for key, value in values.items()}
    return url_for(view, **valid)  # type: ignore[arg-type]


def page(view: str, tab: str | None, status: int = 200, /, **values: object) -> Response:
    spec_state, own = dashboard_state().spec_state, results()
    name, counts = "stress-stack", {}
    # The frame is also that of the page which says what is damaged.
    with suppress(StressStackError, OSError):
        name = own.name
        counts["tasks"] = len(own.shipped.tasks) if own.shipped else 0
        counts["lessons"] = sum(
            each.status is LessonStatus.PENDING for each in spec_state.notebook.lessons()
        )
    html = _TEMPLATES.get_template("frame.html").render(
        view=view,
        tab=tab,
        stamp=g.stamp,
        name=name,
        counts=counts,
        targets={target: each is own for target, each in spec_state.targets.items() if target},
        spec_problem=spec_state.problem,
        carried={key: request.args[key] for key in ("token", "target") if key in request.args},
        **values,
    )
    return Response(html.encode(errors="replace"), status, mimetype="text/html")


_TEMPLATES = environment(link, __package__)
