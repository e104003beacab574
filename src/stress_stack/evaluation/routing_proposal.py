"""What the comparisons say about routing, as an edit to the spec. It is never applied."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from stress_stack.agents.role_routes import Route, route_of
from stress_stack.domain.prose import counted, listed
from stress_stack.evaluation.scores import ContenderScore, PairComparison
from stress_stack.spec import files
from stress_stack.spec.agent_keys import RoleKeys, RouteChoice
from stress_stack.spec.edit import set_key, unset_key
from stress_stack.spec.files import SpecText
from stress_stack.spec.loader import SPEC_NAME, LoadedSpec
from stress_stack.spec.top_level_keys import VERSION, Spec
from stress_stack.spec.yaml_nodes import Data
from stress_stack.store.objects import Objects
from stress_stack.store.patches import diff
from stress_stack.store.trees import Tree

_ROLE = "implement"
_OWN_KEYS = ("harness", "model", "family", "service", "price")


@dataclass(frozen=True)
class RoutingProposal:
    contender: str | None
    """None if the data favours nobody."""
    reason: str
    diff: str = ""


def propose(
    loaded: LoadedSpec,
    objects: Objects,
    scores: Sequence[ContenderScore],
    pairs: Sequence[PairComparison],
) -> RoutingProposal:
    """Keep the route in use while it is unbeaten. Else take the cheapest unbeaten winner."""
    if not pairs:
        return RoutingProposal(
            None, "There is nothing to compare: that takes verdicts on two contenders."
        )
    spec = loaded.spec
    scores = [score for score in scores if score.contender in spec.eval.contenders]
    pairs = [pair for pair in pairs if {pair.better, pair.worse} <= spec.eval.contenders.keys()]
    if not pairs:
        return RoutingProposal(None, "An imported contender has no route, so none is proposed.")
    beaten = {pair.worse for pair in pairs if pair.apart}
    winners = {pair.better for pair in pairs if pair.apart} - beaten
    if not winners and (here := [pair for pair in pairs if pair.apart_here]):
        return RoutingProposal(
            None,
            f"{here[0].better} solves more than {here[0].worse} on these repositories. "
            "It would take more repositories to show that it does on others.",
        )
    if not winners:
        tasks = counted(max(pair.difference.tasks for pair in pairs), "task")
        return RoutingProposal(
            None,
            f"The data can't tell the contenders apart: on {tasks}, the gaps may be luck. "
            "More tasks would help more than more attempts.",
        )
    routes = {s.contender: route_of(spec, spec.eval.contenders[s.contender]) for s in scores}
    current = route_of(spec, spec.roles.get(_ROLE, RoleKeys()))
    for name, route in routes.items():
        if current and route and route.same_as(current) and name not in beaten:
            return RoutingProposal(
                name, f"No contender is shown to beat {name}, which does `{_ROLE}` now."
            )
    best = min((score for score in scores if score.contender in winners), key=_expense).contender
    losers = [pair.worse for pair in pairs if pair.apart and pair.better == best]
    reason = f"{best} solves more than {listed(losers)}."
    if peers := [name for name in routes if name != best and name not in beaten]:
        cheapest = ", and of the leaders it costs least" if len(winners) > 1 else ""
        reason += f" The data can't tell it from {listed(peers)}{cheapest}."
    chosen = routes[best]
    assert chosen, "a contender that ran has a route"
    if not chosen.harness:
        reason += f" It has no harness, so give its tier one before it does `{_ROLE}`."
    if overruled := [k for k, at in loaded.origins.items() if at == "local" and _sets_the_role(k)]:
        reason += f" Your local spec sets {overruled[0]}, and would still win."
    return RoutingProposal(best, reason, _edit(loaded, objects, best, chosen))


def _expense(score: ContenderScore) -> tuple[float, float]:
    cost, rate = score.overall.cost, score.overall.solve_rate
    return math.inf if cost is None else cost, -rate.value if rate else 0


def _sets_the_role(key: str) -> bool:
    return key in (f"roles.{_ROLE}.{name}" for name in (*_OWN_KEYS, "tier"))


def _edit(loaded: LoadedSpec, objects: Objects, name: str, route: Route) -> str:
    path = loaded.file or loaded.folder / SPEC_NAME
    before = files.read(path) if path.exists() else None
    after = before or SpecText(path.name, f"version: {VERSION}\n")
    tier = _tier_for(loaded.spec, name, route)
    if tier not in loaded.spec.tiers:
        pairs = (("harness", route.harness), ("model", route.model), ("service", route.service))
        choice: dict[str, Data] = {key: value for key, value in pairs if value}
        if route.price:
            choice["price"] = {key: f"{value:g}" for key, value in vars(route.price).items()}
        after = set_key(after, ("tiers", tier), choice)
    if route.harness:
        after = set_key(after, ("roles", _ROLE, "tier"), tier)
        for key in _OWN_KEYS:
            after = unset_key(after, ("roles", _ROLE, key))
    old, new = (
        Tree.of(objects, {path.name: text.mark + text.text.encode(text.encoding)} if text else {})
        for text in (before, after)
    )
    return diff(old, new).decode()


def _tier_for(spec: Spec, name: str, route: Route) -> str:
    """A tier that has this route already, or else a new name: other keys rely on the old ones."""
    for tier in spec.tiers:
        if (own := route_of(spec, RouteChoice(tier=tier))) and own.same_as(route):
            return tier
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-") or "best"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(free for free in names if free not in spec.tiers)
