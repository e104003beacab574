"""A tree's layout and declarations, which are read once and not for every `plan`."""

import hashlib
import inspect
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stress_stack.backends.build_tool import BuildTool, Project
from stress_stack.domain.files import Layout
from stress_stack.environment.job import LayoutChoices
from stress_stack.store.results import Results
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed


@dataclass(frozen=True)
class Survey:
    layout: Layout
    project: Project


def survey(results: Results, build_tool: BuildTool, tree: Tree, choices: LayoutChoices) -> Survey:
    key = hashlib.sha256(encode(["survey", tree.digest, choices, _edition(build_tool)])).hexdigest()
    with suppress(ValueError):
        return typed(Survey, results.get(key))
    layout = choices.layout(build_tool, tree)
    found = Survey(layout, build_tool.detect(tree, layout))
    results.put(key, found)
    return found


def _edition(build_tool: BuildTool) -> list[tuple[str, int]]:
    """Changes whenever the adapter, or what all adapters share, is installed anew or edited."""
    own = Path(inspect.getfile(type(build_tool))).parent.rglob("*.py")
    shared = Path(inspect.getfile(BuildTool)).parent.glob("*.py")
    return sorted((str(path), path.stat().st_ctime_ns) for path in (*own, *shared))
