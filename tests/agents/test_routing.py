"""Who gets a brief, and why."""

import pytest

from stress_stack.agents.dispatch.plan import plan_dispatch
from stress_stack.agents.dispatch.routing import DispatchOrder
from stress_stack.agents.role_routes import Route, family_of, ladder, plain_route
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.spec.top_level_keys import Spec

TIERS = {
    "strong": {"harness": "claude", "model": "opus"},
    "light": {"harness": "gemini"},
    "standard": {"harness": "codex"},
}
HINTS = [
    {"when": 'path ~ "auth/**"', "tier": "strong"},
    {"name": "prose", "harness": "aider"},
    {"when": 'kind == "port" and files > 1', "harness": "mini", "model": "a/b"},
]


def routes(project, role, brief="Do it.", **order):
    decision = plan_dispatch(project.load(), DispatchOrder(role, brief, **order)).decision
    return [(s.route.harness, s.fallback and s.fallback.harness) for s in decision.seats]


def test_the_order_of_precedence(project):
    implement = {"harness": "pi", "hints": HINTS}
    project.spec(tiers=TIERS, routing={"kinds": {"typo": "light"}}, roles={"implement": implement})
    auth = ("docs/a.md", "auth/login.py")

    assert routes(project, "implement", hint="prose", paths=auth, kind="typo")[0][0] == "aider"
    assert routes(project, "implement", paths=auth, kind="typo") == [("claude", None)]
    assert routes(project, "implement", paths=auth[:1], kind="typo") == [("gemini", "codex")]
    assert routes(project, "implement", paths=auth[:1]) == [("pi", "claude")]
    assert routes(project, "implement", paths=("a", "b"), kind="port")[0][0] == "mini"
    assert routes(project, "scout", kind="standard") == [("codex", "claude")]
    assert routes(project, "scout") == []
    with pytest.raises(InputError, match='Did you mean "prose"'):
        routes(project, "implement", hint="prse")
    with pytest.raises(InputError, match='Did you mean "typo"'):
        routes(project, "scout", kind="typos")
    with pytest.raises(InputError, match='Did you mean "implement"'):
        routes(project, "implemnt")


@pytest.mark.parametrize(
    ("order", "rules"),
    [
        ({"brief": "Fix `auth/login.py:3`."}, ["auth/AGENTS.md"]),
        (
            {"brief": "Add ./auth/new.py, and/or see https://example.com/docs/a.md"},
            ["auth/AGENTS.md"],
        ),
        ({"brief": "The docs are fine; see ../auth/login.py and /etc/passwd."}, []),
        ({"paths": ("docs\\a.md",), "brief": "Not auth/login.py."}, ["docs/AGENTS.md"]),
        ({"paths": (".",)}, ["auth/AGENTS.md", "docs/AGENTS.md"]),
    ],
)
def test_the_rules_that_govern_a_briefs_paths(project, order, rules):
    assert plan_dispatch(project.load(), DispatchOrder("scout", **order)).rules == (
        "AGENTS.md",
        *rules,
    )


def test_nothing_outside_the_checkout_is_a_path_or_a_rule(project):
    (project.folder / "private.txt").write_text("mine")
    (project.root / "AGENTS.md").unlink()
    (project.root / "AGENTS.md").symlink_to(project.folder / "private.txt")

    assert plan_dispatch(project.load(), DispatchOrder("scout")).rules == ()
    with pytest.raises(InputError, match="outside the checkout"):
        plan_dispatch(project.load(), DispatchOrder("scout", paths=("../private.txt",)))


def test_the_ladder(project):
    project.spec(tiers=TIERS, roles={"plan": {"tier": "light"}})
    assert ladder(project.load().spec) == ("light", "standard", "strong")
    assert routes(project, "worker", route=Route(None, "a/b")) == [(None, None)]
    assert routes(project, "plan", escalate=False) == [("gemini", None)]

    tiers = TIERS | {"talk": {"model": "a/b"}}
    routing = {"ladder": ["light", "talk", "strong"]}
    project.spec(tiers=tiers, routing=routing, roles={"plan": {"tier": "light"}})
    assert routes(project, "plan") == [("gemini", "claude")]
    assert routes(project, "plan", kind="standard") == [("codex", None)]


def test_a_review_goes_to_another_family_if_there_is_one(project):
    review = {
        "harness": "pi",
        "model": "anthropic/claude-x",
        "hints": [{"name": "me", "tier": "strong"}],
    }
    roles = {"implement": {"harness": "claude"}, "review": review}
    project.spec(tiers=TIERS, roles=roles)

    assert routes(project, "review")[0][0] == "codex"
    assert routes(project, "review", implementer="openai/gpt-x")[0][0] == "pi"
    assert routes(project, "review", hint="me")[0][0] == "claude"


@pytest.mark.parametrize("route", [{"harness": "my-claude"}, {"harness": "pi", "family": "Claude"}])
def test_a_family_is_the_same_under_any_of_its_names(project, route):
    roles = {name: dict(route) for name in ("implement", "review")}
    project.spec(harnesses={"my-claude": {"command": ["true"]}}, tiers=TIERS, roles=roles)

    assert routes(project, "review")[0][0] == "codex"


@pytest.mark.parametrize(
    ("harness", "model", "family"),
    [
        ("claude", None, "anthropic"),
        ("cursor-agent", "sonnet-4", "anthropic"),
        ("aider", "openai/qwen3-coder", "qwen"),
        ("pi", "openrouter/acme/big", "acme"),
        (None, "~google/gemini-flash-latest", "google"),
        ("pi", "o3-mini", "openai"),
        ("pi", "octopus", "pi"),
    ],
)
def test_families(harness, model, family):
    assert family_of(Spec(), harness, model) == family


def test_a_stages_model(project):
    project.spec(
        tiers={"t": {"model": "a/b"}}, roles={"worker": {"tier": "t"}, "plan": {"harness": "pi"}}
    )
    spec = project.load().spec
    assert (plain_route(spec, "worker").model, plain_route(spec, "plan").model) == ("a/b", None)
    assert "/" in plain_route(spec, "reasoning").model


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "roles: {plan: {harness: claud}}",
            '2:25: roles.plan.harness: unknown harness "claud". Did',
        ),
        (
            "tiers: {big: {model: m}}\nroles:\n plan:\n  hints:\n  - {name: a, tier: bg}\n"
            "  - {name: b, tier: big}",
            '6:21: roles.plan.hints.tier: unknown tier "bg". Did you mean "big"',
        ),
        ("roles: {plan: {hints: [{model: m}]}}", "each needs a name"),
        ('roles: {plan: {hints: [{when: pth ~ "a", model: m}]}}', 'Did you mean "path"'),
        ("roles: {implement: {panel: [{harness: pi}]}}", "one writer"),
        ("roles: {routes: {model: m}}", "is a command"),
        ("tiers: {big: {}}", "needs a harness or a model"),
        ("harnesses: {house: {family: x}}", "needs a command"),
        ("harnesses: {h: {command: agent | tee log}}", "no shell reads it"),
        ("harnesses: {h: {command: agent 'open}}", "No closing quotation"),
        ("harnesses: {h: {command: [a], files: {../x: y}}}", "a file's name"),
        ("eval: {contenders: {a: {tier: none}}}", "Define it under tiers"),
    ],
)
def test_a_mistake_in_the_spec_is_placed(project, text, said):
    (project.root / "stress.yaml").write_text(f"version: 1\n{text}\n")
    with pytest.raises(SpecError, match=r"stress\.yaml:\d+:\d+: ") as caught:
        project.load()
    assert said in str(caught.value)
