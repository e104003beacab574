"""Looking up a harness by name, finding its program, and choosing its environment variables."""

import os
import shutil
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from stress_stack.agents.harnesses.definitions import BUILT_IN
from stress_stack.agents.models.endpoint import key_variables
from stress_stack.agents.models.keys import KEY_VARIABLE, all_keys
from stress_stack.agents.redaction import Redactor
from stress_stack.domain.errors import InputError, SetupError
from stress_stack.domain.prose import did_you_mean, quote
from stress_stack.spec.agent_keys import Harness
from stress_stack.spec.top_level_keys import Spec

# git sets these when one of its hooks calls us. They would point an agent that works in a copy at
# the original checkout.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")


def harness_named(spec: Spec, name: str) -> Harness:
    own, built_in = spec.harnesses.get(name), BUILT_IN.get(name)
    if own and built_in:
        # A harness with its own command is another program, so it gets none of the built-in flags.
        own = _overlaid(Harness(family=built_in.family) if own.command else built_in, own)
    harness = own or built_in
    if harness is None:
        names = dict.fromkeys((*BUILT_IN, *spec.harnesses))
        raise InputError(f"There is no harness {quote(name)}.", did_you_mean(name, names))
    program = harness.program or harness.command[0]
    return harness.model_copy(update={"command": (program, *harness.command[1:])})


def find_program(name: str, harness: Harness, folder: Path) -> Path:
    """The harness's program on this machine.

    A relative path starts at `folder`, the spec's folder.
    """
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


def host_variables(
    secrets: Collection[str] = (), hidden: Collection[str | None] = ()
) -> dict[str, str]:
    """The environment for a harness or a hook.

    It lacks the model key and the `hidden` variables, except those that `secrets` names.
    """
    hidden = (KEY_VARIABLE, *_GIT_PLACES, *hidden)
    keys = [key.secret for key in all_keys()]
    variables = {
        name: value
        for name, value in os.environ.items()
        if name in secrets or not (name in hidden or value.strip() in keys)
    }
    return variables | ({KEY_VARIABLE: keys[0]} if keys and KEY_VARIABLE in secrets else {})


def redactor_for(spec: Spec) -> Redactor:
    harnesses = (*BUILT_IN.values(), *spec.harnesses.values())
    names = (name for harness in harnesses for name in harness.secrets)
    return Redactor.of_user((*names, *key_variables(spec)))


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
