"""A tree's layout and declarations, which are read once and not for every `plan`."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

from stress_stack.backends.build_tool import Project
from stress_stack.backends.language import Language
from stress_stack.domain.files import Layout
from stress_stack.engine.code_digest import code_digest
from stress_stack.environment.job import LayoutChoices
from stress_stack.store.results import Results
from stress_stack.store.trees import Tree
from stress_stack.store.values import encode, typed


@dataclass(frozen=True)
class Survey:
    layout: Layout
    project: Project


def survey(results: Results, language: Language, tree: Tree, choices: LayoutChoices) -> Survey:
    build_tool, code = language.build_tool, code_digest(__name__, *language.plugins)
    key = hashlib.sha256(encode(["survey", language.name, tree.digest, choices, code])).hexdigest()
    with suppress(ValueError):
        return typed(Survey, results.get(key))
    layout = choices.layout(build_tool, tree)
    found = Survey(layout, build_tool.detect(tree, layout))
    results.put(key, found)
    return found
