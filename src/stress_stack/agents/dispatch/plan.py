"""Resolving an order against the spec and the checkout. This is what `dispatch --dry-run` shows."""

from dataclasses import dataclass, replace

from stress_stack.agents.checkout import Checkout
from stress_stack.agents.dispatch.agent_environments import detect_environment
from stress_stack.agents.dispatch.routing import REVIEW, DispatchOrder, RoutingDecision, decide
from stress_stack.agents.dispatch.run_log import last_writer
from stress_stack.agents.models.keys import all_keys
from stress_stack.agents.processes import dispatch_depth
from stress_stack.agents.role_routes import Route
from stress_stack.spec.loader import LoadedSpec


@dataclass(frozen=True)
class DispatchPlan:
    order: DispatchOrder
    """The caller's order, with its paths and its implementer filled in."""
    checkout: Checkout
    decision: RoutingDecision
    rules: tuple[str, ...]
    """The AGENTS.md files that govern the paths."""
    environment: str | None
    """The agent environment that is to start the harnesses."""

    def guarded_keys(self, loaded: LoadedSpec, route: Route) -> tuple[str, ...]:
        """The spec keys that the user must trust before `route` is taken."""
        if not route.harness:
            return ()
        keys = [f"harnesses.{route.harness}", f"roles.{self.order.role}", "tiers", "routing"]
        if _may_hand_over(loaded, self.order):
            keys.append("agent_environments")
        if not (self.order.checkout or loaded.folder.is_relative_to(self.checkout.root)):
            keys.append("target.repo")
        return tuple(keys)


def plan_dispatch(loaded: LoadedSpec, order: DispatchOrder) -> DispatchPlan:
    checkout = Checkout.of(loaded, order.checkout)
    paths = tuple(map(checkout.place, order.paths)) or checkout.mentioned_in(order.brief)
    if order.role == REVIEW and order.brief and not order.paths:
        paths += checkout.edited()
    order = replace(order, paths=tuple(dict.fromkeys(paths)))
    has_key = bool(all_keys())
    if order.role == REVIEW and not order.implementer:
        usual = decide(loaded.spec, DispatchOrder("implement", paths=order.paths), has_key).seats
        family = last_writer(checkout) or (usual[0].route.family if usual else None)
        order = replace(order, implementer=family)
    decision = decide(loaded.spec, order, has_key)
    has_agent = any(route.harness for route in decision.routes)
    environment = (
        detect_environment(loaded) if has_agent and _may_hand_over(loaded, order) else None
    )
    return DispatchPlan(order, checkout, decision, checkout.rules_for(order.paths), environment)


def _may_hand_over(loaded: LoadedSpec, order: DispatchOrder) -> bool:
    # An agent that we started inherits the agent environment's variables, but can't use its tools.
    return not (order.direct or loaded.spec.routing.launch == "direct" or dispatch_depth())
