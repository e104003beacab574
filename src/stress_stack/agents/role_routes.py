"""Routes: the harness and model that a role or tier stands for, and the order of the tiers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from stress_stack.agents.harnesses.lookup import harness_named
from stress_stack.agents.models.prices import Price
from stress_stack.spec.agent_keys import RouteChoice, Tier
from stress_stack.spec.top_level_keys import Spec

# OpenRouter's standing names for each line's newest model, which outlive any one version.
DEFAULT_MODELS: Mapping[str, str] = {
    "worker": "~google/gemini-flash-latest",
    "synthesis": "~anthropic/claude-sonnet-latest",
    "reasoning": "~anthropic/claude-opus-latest",
}
_FAMILIES = {
    "anthropic": "anthropic|claude|opus|sonnet|haiku",
    "openai": r"openai|gpt|codex|o\d",
    "google": "google|gemini|gemma",
    "deepseek": "deepseek",
    "meta": "llama",
    "mistral": "mistral|mistralai|codestral|devstral",
    "moonshot": "kimi|moonshotai",
    "qwen": "qwen",
    "xai": "grok|x-ai",
    "zai": "glm|z-ai",
}
_RANKS = {
    **dict.fromkeys(("light", "fast", "quick", "cheap", "small", "weak", "low"), -1),
    **dict.fromkeys(("strong", "deep", "heavy", "large", "high"), 1),
    **dict.fromkeys(("strongest", "frontier", "top", "max"), 2),
}


@dataclass(frozen=True)
class Route:
    harness: str | None
    """None for a plain model call."""
    model: str | None
    tier: str | None = None
    family: str = ""
    """Who makes the model, as far as can be told."""
    service: str | None = None
    """None for the default service, or for the harness's own login."""
    price: Price | None = None

    @property
    def label(self) -> str:
        name = " ".join(filter(None, (self.harness or "model", self.model)))
        return f"{name} (tier {self.tier})" if self.tier else name

    def same_as(self, other: "Route") -> bool:
        own = (self.harness, self.model, self.service)
        return own == (other.harness, other.model, other.service)


def route_of(spec: Spec, choice: Tier) -> Route | None:
    """None if `choice` names no tier, harness or model."""
    tier = choice.tier if isinstance(choice, RouteChoice) else None
    base = spec.tiers[tier] if tier else Tier()
    harness = choice.harness or base.harness
    # One harness's name for a model means nothing to another.
    model = choice.model or (base.model if base.harness in (None, harness) else None)
    if not (harness or model):
        return None
    family = choice.family or (base.family if model == base.model else None)
    service = choice.service or base.service
    price = choice.price or (base.price if (model, service) == (base.model, base.service) else None)
    family = family_of(spec, None if family else harness, family or model)
    return Route(harness, model, tier, family, service, Price.of(price) if price else None)


def tier_route(spec: Spec, tier: str) -> Route:
    route = route_of(spec, RouteChoice(tier=tier))
    assert route, "the loader refuses an empty tier"
    return route


def plain_route(spec: Spec, role: str) -> Route:
    """What a stage calls as `role`. It has no model if the role has none, or needs a harness."""
    route = route_of(spec, spec.roles[role]) if role in spec.roles else None
    if route is None:
        return Route(None, DEFAULT_MODELS.get(role))
    return Route(None, None) if route.harness else route


def family_of(spec: Spec, harness: str | None, model: str | None) -> str:
    # The parts are read from the right, because in `openai/qwen3` the first is only the protocol.
    parts = (model or "").lower().lstrip("~").split("/")
    for part in reversed(parts):
        for family, names in _FAMILIES.items():
            if re.search(rf"(?<![a-z0-9])({names})(?![a-z])", part):
                return family
    if parts[1:]:
        return parts[-2]
    # The harness's family is normalised like a model's name, so that it compares equal to one from
    # `--implementer` or the run log.
    own = harness and (harness_named(spec, harness).family or harness)
    return family_of(spec, None, own) if own else parts[0]


def ladder(spec: Spec) -> tuple[str, ...]:
    """The tiers from weakest to strongest.

    Without `routing.ladder` they keep their written order, except where a name such as "light" or
    "strong" says otherwise.
    """
    by_name = sorted(spec.tiers, key=lambda name: _RANKS.get(name.lower(), 0))
    return tuple(dict.fromkeys(spec.routing.ladder or by_name))


def ladder_routes(spec: Spec) -> list[Route]:
    return [tier_route(spec, tier) for tier in ladder(spec)]


def stronger_routes(spec: Spec, route: Route) -> list[Route]:
    """The routes that a failure could escalate to, nearest first.

    A route on no tier goes straight to the strongest tier of its own sort: agent or plain call.
    """
    steps = ladder_routes(spec)
    places = [at for at, step in enumerate(steps) if step.tier == route.tier]
    places = places or [at for at, step in enumerate(steps) if step.same_as(route)]
    if route.tier and not places:
        return []
    alike = [step for step in steps if bool(step.harness) == bool(route.harness)]
    higher = steps[places[0] + 1 :] if places else alike[-1:]
    return [step for step in higher if can_replace(step, route)]


def can_replace(other: Route, route: Route) -> bool:
    """A plain model call can't take over an agent's job: it has no way to read or edit."""
    return not other.same_as(route) and bool(other.harness or not route.harness)
