"""The harnesses that a spec knows: the built-in ones, as it adjusts them, and its own."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from stress_stack.agents.harnesses.builtin import BUILT_IN
from stress_stack.agents.models.keys import KEY_VARIABLE, all_keys
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError, SetupError
from stress_stack.spec.agent_keys import Harness
from stress_stack.spec.model import Spec
from stress_stack.spec.problems import quote, suggest

# Set when a git hook calls us. They would lead an agent in a copy back to the original.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def harness_named(spec: Spec, name: str) -> Harness:
    own, built_in = spec.harnesses.get(name), BUILT_IN.get(name)
    if own and built_in:
        # A command of its own is another program, to which the built-in flags mean nothing.
        own = _overlaid(Harness(family=built_in.family) if own.command else built_in, own)
    harness = own or built_in
    if harness is None:
        names = dict.fromkeys((*BUILT_IN, *spec.harnesses))
        raise InputError(f"There is no harness {quote(name)}.", suggest(name, names))
    program = harness.program or harness.command[0]
    return harness.model_copy(update={"command": (program, *harness.command[1:])})


def find_program(name: str, harness: Harness, folder: Path) -> Path:
    """Where its program is on this machine. A relative path is from `folder`, the spec's."""
    if found := locate(harness.command[0], folder):
        return found
    hint = f"Install it ({harness.install})" if harness.install else "Install it"
    raise SetupError(
        f"The harness {name} is not installed: there is no program {quote(harness.command[0])}.",
        f"{hint}, or set harnesses.{name}.program.",
    )


def locate(program: str, folder: Path) -> Path | None:
    if "/" in program:
        program = str(folder / os.path.expanduser(program))  # noqa: PTH111
    # A relative entry in PATH would let the checkout supply the program.
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    found = shutil.which(program, path=path)
    return Path(found) if found else None


def host_variables(secrets: Collection[str] = ()) -> dict[str, str]:
    """The user's variables for a harness or a hook: without the model key, unless it is named."""
    keys = [key.secret for key in all_keys()]
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in secrets or not (name in (KEY_VARIABLE, *_GIT_PLACES) or value.strip() in keys)
    }
    return variables | ({KEY_VARIABLE: keys[0]} if keys and KEY_VARIABLE in secrets else {})


def redactor_for(spec: Spec) -> Redactor:
    harnesses = (*BUILT_IN.values(), *spec.harnesses.values())
    return Redactor.of_user(name for harness in harnesses for name in harness.secrets)


def _overlaid[T: BaseModel](base: T, own: T) -> T:
    changes = {}
    for name in own.model_fields_set:
        below, above = getattr(base, name), getattr(own, name)
        if isinstance(above, BaseModel):
            above = _overlaid(below, above)
        elif name in ("variables", "files"):
            above = {**below, **above}
        changes[name] = above or below if name == "command" else above
    return base.model_copy(update=changes)
