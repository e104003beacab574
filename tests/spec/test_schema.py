import pytest
import yaml
from jsonschema import Draft202012Validator

from stress_stack.domain.errors import SpecError
from stress_stack.spec import effective
from stress_stack.spec.key_types import Section
from stress_stack.spec.loader import load_spec
from stress_stack.spec.schema import find_key, json_schema
from stress_stack.spec.top_level_keys import Spec

SCHEMA = Draft202012Validator(json_schema())


def verdicts(tmp_path, text):
    (tmp_path / "stress.yaml").write_text(text)
    try:
        loads = bool(load_spec(folder=tmp_path))
    except SpecError:
        loads = False
    return loads, SCHEMA.is_valid(yaml.safe_load(text))


def test_the_schema_is_one_and_accepts_the_defaults(tmp_path):
    Draft202012Validator.check_schema(json_schema())
    defaults = yaml.safe_dump(effective.as_data(load_spec(folder=tmp_path)))
    assert verdicts(tmp_path, defaults) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "quotas:",
        "quotas: {total: ALL, prefer: count() > 1, require: ~}",
        "quotas: {total: '12'}",
        "quotas: {total: '1_2.'}",
        "stages: {validate: {min_strength: '7e-1'}, index: {enabled: n}}",
        "roles: {a: ~, b: {hints: {name: c, model: d}}}",
        "targets: [{repo: a, stages: {validate: {repeats: 2}}}]",
        "sandbox: {backend: Docker, memory: 1.5 gb, timeout: 90}",
        "stages: {deps: {toolchain: 3.10, extra: [a, ~]}, index: {enabled: 'Off'}}",
        "stages: {validate: {min_strength: 1}, mine: {sources: HISTORY}}",
        "stages: {container: {variables: {A: 1, B: '', C: true}}}",
        "stages: {container: {services: {name: a, command: b, ready: true}}}",
    ],
)
def test_both_accept(tmp_path, text):
    assert verdicts(tmp_path, f"version: 1\n{text}") == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "output: a",
        "version:",
        "version: 2",
        "{version: 1, outptu: a}",
        "{version: 1, output: ''}",
        "{version: 1, quotas: {total: 0}}",
        "{version: 1, sandbox: {backend: podman}}",
        "{version: 1, sandbox: {memory: lots}}",
        "{version: 1, stages: {validate: {min_strength: 70}}}",
        "{version: 1, stages: {mine: {sources: []}}}",
        "{version: 1, stages: {container: {variables: {A-B: c}}}}",
        "{version: 1, stages: {container: {services: [{name: a}]}}}",
    ],
)
def test_both_refuse(tmp_path, text):
    assert verdicts(tmp_path, text) == (False, False)


def test_the_schema_gives_each_keys_help_and_its_default_as_a_spec_spells_it():
    memory = json_schema()["$defs"]["SandboxKeys"]["properties"]["memory"]
    assert (memory["default"], memory["description"]) == ("2GiB", find_key("sandbox.memory").help)


def test_every_key_is_declared_with_a_type_from_key_types():
    """A bare `str`, `bool` or `tuple` would lose checks and spellings that the manual promises."""

    def bare(schema, inside=""):
        kind = schema["type"]
        if kind in ("str", "bool", "literal", "int", "tuple", "dict"):
            yield from [] if inside.startswith("function") else [schema]
        inner = [schema.get(name) for name in ("schema", "keys_schema", "values_schema")]
        inner += [*schema.get("items_schema", ()), *schema.get("definitions", ())]
        for part in filter(None, [*inner, *schema.get("fields", {}).values()]):
            yield from bare(part, kind)

    class Careless(Section):
        words: tuple[str, ...] = ()

    assert len(list(bare(Careless.__pydantic_core_schema__))) == 2
    assert list(bare(Spec.__pydantic_core_schema__)) == []
