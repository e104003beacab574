"""Choosing the route for a brief: hints, tiers, panels, escalation and independent reviews.

Nothing here reads a file or starts a process.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stress_stack.agents.harnesses.lookup import harness_named
from stress_stack.agents.role_routes import (
    DEFAULT_MODELS,
    Route,
    can_replace,
    family_of,
    ladder_routes,
    route_of,
    stronger_routes,
    tier_route,
)
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.agent_keys import AGENT_ROLES, MODEL_ROLES, Hint, RoleKeys, RouteChoice
from stress_stack.spec.errors import refuse
from stress_stack.spec.expression_fields import ROUTE_FIELDS
from stress_stack.spec.expressions import parse_predicate
from stress_stack.spec.loader import flag_layer
from stress_stack.spec.top_level_keys import Spec

REVIEW = "review"


@dataclass(frozen=True)
class DispatchOrder:
    """What a caller asks of a role."""

    role: str
    brief: str = ""
    paths: tuple[str, ...] = ()
    """The paths that the work concerns, from the checkout's root.

    By default, those in the brief.
    """
    hint: str | None = None
    kind: str | None = None
    route: Route | None = None
    """Overrides the route that the spec would choose."""
    implementer: str | None = None
    """For a review: the family or the model that wrote the change. If None, it is looked up."""
    timeout: int | None = None
    escalate: bool = True
    direct: bool = False
    """Start the harness ourselves, even inside an agent environment."""
    fresh: bool = False
    """Make a plain model call even if its reply is cached."""
    checkout: Path | None = None
    """A worktree to work in, in place of the spec's target."""
    report_to: Path | None = None
    """The file for the report. It is written only if there is one."""


@dataclass(frozen=True)
class Seat:
    """One agent or model that gets the brief. A panel has a seat for each member."""

    route: Route
    fallback: Route | None = None
    """The stronger route that is tried if `route` fails."""


@dataclass(frozen=True)
class RoutingDecision:
    role: str
    seats: tuple[Seat, ...]
    """Several for a panel, and none if the caller is to do the work."""
    reason: str
    read_only: bool
    timeout: int
    implementer: str | None = None
    """The model family that wrote the change, which a reviewer should not share."""

    @property
    def routes(self) -> tuple[Route, ...]:
        """Every route that could be taken, including escalations."""
        return tuple(r for seat in self.seats for r in (seat.route, seat.fallback) if r)

    def family_warning(self, routes: Sequence[Route]) -> tuple[str, ...]:
        if not routes or any(route.family != self.implementer for route in routes):
            return ()
        return (
            f"The reviewer is of the same model family as the implementer ({self.implementer}), "
            "so this review is not independent. Give `review` or a tier another family.",
        )


@dataclass(frozen=True)
class _Pick:
    routes: tuple[Route, ...]
    reason: str
    is_pinned: bool = False


def role_names(spec: Spec) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*AGENT_ROLES, *MODEL_ROLES, *spec.roles)))


def role_named(spec: Spec, name: str) -> RoleKeys:
    if name not in role_names(spec):
        raise InputError(f"There is no role {quote(name)}.", did_you_mean(name, role_names(spec)))
    return spec.roles.get(name, RoleKeys())


def decide(spec: Spec, order: DispatchOrder, has_key: bool) -> RoutingDecision:
    """`order` must already have its paths and its implementer filled in."""
    role = role_named(spec, order.role)
    _check_kind(spec, role, order.kind)
    nobody = _Pick((), f"roles.{order.role} names no harness, model or tier")
    pick = next(_picks(spec, role, order, has_key), nobody)
    avoided = None
    if order.role == REVIEW and order.implementer:
        avoided = family_of(spec, None, order.implementer)
        pick = _independent(spec, role, pick, avoided)
    may_escalate = order.escalate and spec.routing.escalate
    seats: list[Seat] = []
    for route in pick.routes:
        # A panel exists for its variety. So a member never escalates to another member's route, and
        # one on no tier does not escalate.
        taken = [*pick.routes, *(seat.fallback for seat in seats if seat.fallback)]
        higher = (
            stronger_routes(spec, route)
            if may_escalate and (route.tier or not pick.routes[1:])
            else []
        )
        free = [step for step in higher if not any(map(step.same_as, taken))]
        free.sort(key=lambda step: step.family == avoided)
        seats.append(Seat(route, next(iter(free), None)))
    timeout = order.timeout or role.timeout or spec.routing.timeout
    read_only = role.is_read_only(order.role)
    return RoutingDecision(order.role, tuple(seats), pick.reason, read_only, timeout, avoided)


def routes_in_use(spec: Spec, has_key: bool) -> dict[Route, list[str]]:
    """Each distinct route that a brief could take, with the keys that lead to it."""
    found = [(f"tiers.{name}", tier_route(spec, name)) for name in spec.tiers]
    for name in role_names(spec):
        role = role_named(spec, name)
        usual = next(_picks(spec, role, DispatchOrder(name), has_key), _Pick((), "")).routes
        routes = (*usual, *_routes(spec, *role.hints, *role.panel, role))
        found += [(f"roles.{name}", route) for route in routes]
    users: dict[Route, list[str]] = {}
    for key, route in found:
        keys = users.setdefault(next(filter(route.same_as, users), route), [])
        keys += [] if key in keys else [key]
    return users


def chosen_route(
    spec: Spec, role: str, tier: str | None, harness: str | None, model: str | None
) -> Route | None:
    """The route that --tier, --harness and --model choose.

    A model alone gets the role's harness and service.
    """
    if tier is not None and tier not in spec.tiers:
        advice = did_you_mean(tier, spec.tiers) if spec.tiers else "Define it under tiers."
        raise InputError(f"There is no tier {quote(tier)}.", advice)
    if harness is not None:
        harness_named(spec, harness)
    if problems := flag_layer("roles.role.model", model).problems:
        raise refuse([problem.replace("roles.role.", "--") for problem in problems])
    service = None
    if model and not (tier or harness) and (usual := route_of(spec, role_named(spec, role))):
        harness, service = usual.harness, usual.service
    return route_of(spec, RouteChoice(tier=tier, harness=harness, model=model, service=service))


def _picks(spec: Spec, role: RoleKeys, order: DispatchOrder, has_key: bool) -> Iterator[_Pick]:
    """Every rule that applies to the order, starting with the one that takes precedence."""
    if order.route:
        yield _Pick((order.route,), "the caller chose it", is_pinned=True)
    if order.hint:
        hint = _hint_named(role, order.role, order.hint)
        yield _Pick(_routes(spec, hint), f"the named hint {quote(order.hint)}", is_pinned=True)
    for hint in role.hints:
        if (subject := _subject(hint, order)) is not None:
            yield _Pick(_routes(spec, hint), f"the hint `{hint.when}` holds for {subject}")
    if order.kind and (tier := spec.routing.kinds.get(order.kind, order.kind)) in spec.tiers:
        yield _Pick(
            (tier_route(spec, tier),), f"work of the kind {quote(order.kind)} has this tier"
        )
    if role.panel:
        yield _Pick(_routes(spec, *role.panel), "the role's default, a panel")
    if routes := _routes(spec, role):
        yield _Pick(routes, "the role's default")
    if has_key and (model := DEFAULT_MODELS.get(order.role)):
        yield _Pick(_routes(spec, RouteChoice(model=model)), "the built-in default")


def _routes(spec: Spec, *choices: RouteChoice) -> tuple[Route, ...]:
    return tuple(route for choice in choices if (route := route_of(spec, choice)))


def _hint_named(role: RoleKeys, role_name: str, name: str) -> Hint:
    named = {hint.name: hint for hint in reversed(role.hints) if hint.name}
    if name not in named:
        advice = did_you_mean(name, named) if named else f"Add it to roles.{role_name}.hints."
        raise InputError(f"The role {role_name} has no hint {quote(name)}.", advice)
    return named[name]


def _subject(hint: Hint, order: DispatchOrder) -> str | None:
    if hint.when is None:
        return None
    condition = parse_predicate(hint.when, ROUTE_FIELDS)
    row = {"kind": order.kind, "files": len(order.paths)}
    if "path" not in condition.fields:
        return "this brief" if condition.test(row) else None
    return next((path for path in order.paths if condition.test(row | {"path": path})), None)


def _check_kind(spec: Spec, role: RoleKeys, kind: str | None) -> None:
    known = dict.fromkeys((*spec.routing.kinds, *spec.tiers))
    is_tested = any(
        "kind" in parse_predicate(hint.when, ROUTE_FIELDS).fields
        for hint in role.hints
        if kind and hint.when
    )
    if kind and spec.routing.kinds and kind not in known and not is_tested:
        raise InputError(f"routing.kinds has no kind {quote(kind)}.", did_you_mean(kind, known))


def _independent(spec: Spec, role: RoleKeys, pick: _Pick, family: str) -> _Pick:
    if pick.is_pinned or not pick.routes or any(r.family != family for r in pick.routes):
        return pick
    for other in (*_routes(spec, *role.panel, role), *reversed(ladder_routes(spec))):
        if other.family != family and can_replace(other, pick.routes[0]):
            reason = f"{pick.routes[0].label} ({pick.reason}) is of the implementer's family"
            return replace(pick, routes=(other,), reason=f"{reason}, {family}, and this is not")
    return pick
