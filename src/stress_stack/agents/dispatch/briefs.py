"""What an agent is told: its role, the repository's rules and lessons, and the caller's brief."""

from collections.abc import Mapping, Sequence

from stress_stack.agents.dispatch.plan import DispatchPlan
from stress_stack.agents.dispatch.results import DispatchAttempt
from stress_stack.agents.lessons import lessons_for
from stress_stack.agents.role_routes import Route
from stress_stack.domain.text import decode
from stress_stack.spec.top_level_keys import Spec

_PURPOSES: Mapping[str, str] = {
    "scout": "Find what the brief asks for. Give paths and line numbers, and keep it short.",
    "investigate": "Find the cause. Keep what you saw apart from what you infer, and cite lines.",
    "plan": "Plan the change: ordered steps, the files of each, and how each is checked.",
    "implement": "Make the change, and run the checks that bear on it. Say what you changed, "
    "what you ran, and what is left. Don't commit or push unless the brief says so.",
    "review": "Review the change. For each fault give its file and line, why it matters, and "
    "whether you confirmed it. If you find none, say what you checked.",
}
_MOST_PATHS = 50
_MOST_RULE_BYTES = 64 * 1024


def compose_brief(
    spec: Spec, plan: DispatchPlan, route: Route, after: DispatchAttempt | None = None
) -> str:
    """`after` is the failed attempt that this one is an escalation of."""
    order = plan.order
    own = spec.roles[order.role].instructions if order.role in spec.roles else None
    sections = [f"# Your role: {order.role}", _PURPOSES.get(order.role), own]
    if route.harness:
        sections.append(
            "Change nothing. You are in a throw-away copy of the checkout, so an edit would be "
            "lost. Your last message is your report."
            if plan.decision.read_only
            else "Work in the current folder. Your last message is your report."
        )
        if plan.decision.read_only and str(plan.checkout.root) in order.brief:
            sections.append(f"Where the brief says {plan.checkout.root}, use the current folder.")
    sections += _product(spec)
    sections += _rules(plan, quoted=not route.harness)
    sections += lessons_for(spec, plan.checkout, order.role, order.paths)
    if order.paths:
        more = len(order.paths) - _MOST_PATHS
        listed = [*order.paths[:_MOST_PATHS], *([f"and {more} more"] if more > 0 else [])]
        sections += ["## Paths", _bullets(listed)]
    if after and route.harness:
        sections += ["## An earlier attempt", after.summary]
        if after.changed and not plan.decision.read_only:
            sections += ["Its edits are still here, in:", _bullets(after.changed[:_MOST_PATHS])]
    sections += ["## Brief", order.brief]
    return "\n\n".join(section.strip("\n") for section in sections if section) + "\n"


def _product(spec: Spec) -> list[str]:
    gate = spec.gate
    surfaces = [f"{name}: {how.strip()}" for name, how in spec.product.surfaces if how]
    lists = {
        "How each surface is tested:": surfaces,
        "A change must pass these commands:": gate.verify,
        "It may not edit, delete or add a file under:": gate.protected,
        "New files are still welcome under:": gate.allow_additions if gate.protected else (),
    }
    said = [spec.product.about] if spec.product.about else []
    said += [f"{lead}\n{_bullets(items)}" for lead, items in lists.items() if items]
    return ["## The product", *said] if said else []


def _rules(plan: DispatchPlan, quoted: bool) -> list[str]:
    """With `quoted`, the files' text is included, because a plain model call can't open a file."""
    if not plan.rules:
        return []
    if not quoted:
        advice = "Read these first. Each governs its own folder, and the innermost wins."
        return ["## The repository's rules", advice, _bullets(plan.rules)]
    sections = []
    for path in plan.rules:
        with (plan.checkout.root / path).open("rb") as stream:
            text = decode(stream.read(_MOST_RULE_BYTES))
        sections += [f"## The repository's rules, from {path}", text]
    return sections


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)
