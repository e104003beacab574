"""The spec's editor: preview an edit to one layer, and save it without losing another's edit.

Saving takes two requests: one that previews, and one that confirms that preview.
"""

import difflib
import hashlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock

from flask import Flask, Response, abort, redirect, request
from werkzeug import Response as AnyResponse

from stress_stack.dashboard.pages import dashboard_state, link, page
from stress_stack.domain.errors import SpecError, StressStackError
from stress_stack.engine.planner import PlannedStep
from stress_stack.pipeline.preview import plan
from stress_stack.report.markup import FileDiff, file_diffs
from stress_stack.spec import files
from stress_stack.spec.files import LINE_END, MAX_BYTES, SpecText, label_of
from stress_stack.spec.loader import FileLayer, LoadedSpec, dotted_values, file_layer, from_layers
from stress_stack.spec.top_level_keys import VERSION
from stress_stack.spec.trust import untrusted
from stress_stack.spec.yaml_writer import inline
from stress_stack.store.git import WITHOUT_CONFIG, start_git

_saving = Lock()
_bases: dict[str, str] = {}
"""Each text that an editor was opened on, by its version, to merge from."""
_MOST_CONFLICTS = 127


@dataclass(frozen=True)
class DraftPreview:
    diff: list[FileDiff]
    changes: list[tuple[str, str, str]]
    """Each key whose effective value changes, with the old and the new."""
    steps: tuple[PlannedStep, ...]
    notes: tuple[str, ...]
    problem: str
    """Why the plan, or a target's part of it, is missing. The spec is valid all the same."""


@dataclass(frozen=True)
class SpecDraft:
    """The text in the editor, for one layer."""

    paths: Mapping[FileLayer, Path]
    layer: FileLayer
    text: str
    """It has plain line ends, as all texts here do."""

    @property
    def preview_id(self) -> str:
        """It changes with the text or any layer's file, and so whenever the preview could."""
        return _version_of(repr([self.text, *map(_text_of, self.paths.values())]))

    def load(self) -> LoadedSpec:
        """The spec as it would be. Raises SpecError."""
        sources = {
            name: self._source() if name == self.layer else files.read(path)
            for name, path in self.paths.items()
            if name == self.layer or os.path.lexists(path)
        }
        layers = [file_layer(name, source) for name, source in sources.items()]
        project = self.paths["project"]
        return from_layers(layers, project.parent, project if "project" in sources else None)

    def preview(self, current: LoadedSpec) -> DraftPreview:
        loaded, path = self.load(), self.paths[self.layer]
        old, new = _values_of(current), _values_of(loaded)
        pairs = ((key, old.get(key, "unset"), new.get(key, "unset")) for key in old | new)
        changes = [pair for pair in pairs if pair[1] != pair[2]]
        diff = _diff_of(path.name, _text_of(path), self.text)
        doubted = set(untrusted(loaded)) & {key for key, *_ in changes}
        notes = tuple(f"{key} takes effect after `stress-stack trust`." for key in sorted(doubted))
        try:
            made = plan(loaded)
        except (StressStackError, OSError) as error:
            return DraftPreview(diff, changes, (), notes, str(error))
        failures = "\n".join(f"{name}: {cause}" for name, cause in made.failures.items())
        return DraftPreview(diff, changes, made.steps, notes + made.notes, failures)

    def save(self) -> None:
        files.write(self.paths[self.layer], self._source())

    def merged(self, base: str, theirs: str) -> tuple["SpecDraft", bool]:
        """This draft merged with the edit from `base` to `theirs`, and whether the two clash."""
        with tempfile.TemporaryDirectory() as folder:
            texts = {"yours": self.text, "base": base, "on disk": theirs}
            for name, text in texts.items():
                Path(folder, name).write_text(text, encoding="utf-8")
            with start_git(Path(folder), ["merge-file", "-p", *texts], WITHOUT_CONFIG) as git:
                text = git.communicate()[0].decode()
        if not 0 <= git.returncode <= _MOST_CONFLICTS:
            return self, True
        return replace(self, text=text), git.returncode > 0

    def _source(self) -> SpecText:
        """The text in the file's own encoding, and with its line ends."""
        path = self.paths[self.layer]
        held = files.read(path) if os.path.lexists(path) else SpecText(files.label_of(path), "")
        ending = LINE_END.search(held.text)
        return replace(held, text=self.text.replace("\n", ending[0] if ending else "\n"))


def register(app: Flask) -> None:
    app.get("/spec")(spec)
    app.post("/spec")(edit)


def spec() -> Response:
    layer = _layer()
    held = _text_of(dashboard_state().layers[layer])
    draft = SpecDraft(dashboard_state().layers, layer, held or f"version: {VERSION}\n")
    return _editor(draft, held, saved="saved" in request.args)


def edit() -> AnyResponse:
    layer, form = _layer(), request.form
    draft = SpecDraft(dashboard_state().layers, layer, LINE_END.sub("\n", form["text"]))
    # An editor that an earlier start opened on another text has nothing in common to merge from.
    base = _bases.get(form["base"], "")
    try:
        if len(draft.text.encode()) > MAX_BYTES:
            raise SpecError(f"A spec has at most {MAX_BYTES // 1024} KiB, and this has more.")
        with _saving:
            path = draft.paths[layer]
            held = _text_of(path)
            if held == draft.text != base and "save" in form:
                # The same request came twice, and the first has saved it.
                return redirect(link("spec", layer=layer, saved="1"), 303)
            if held == draft.text or _version_of(held) == form["base"]:
                base = held
            if held != base:
                merged, clashes = draft.merged(base, held)
                meanwhile = _diff_of(path.name, base, held)
                return _editor(merged, held, 409, meanwhile=meanwhile, clashes=clashes)
            if form.get("save") == draft.preview_id:
                draft.load()
                draft.save()
                return redirect(link("spec", layer=layer, saved="1"), 303)
        preview_id = draft.preview_id
        preview = draft.preview(dashboard_state().spec_state.loaded)
    except (StressStackError, OSError) as error:
        # The error page would lose the text, so the editor is shown instead.
        return _editor(draft, base, 422, problem=str(error))
    return _editor(draft, base, preview=preview, preview_id=preview_id, outdated="save" in form)


def _layer() -> FileLayer:
    asked = request.args.get("layer", "project")
    return next((name for name in dashboard_state().layers if name == asked), None) or abort(404)


def _editor(draft: SpecDraft, base: str, status: int = 200, **state: object) -> Response:
    loaded = dashboard_state().spec_state.loaded
    _bases[_version_of(base)] = base
    return page(
        "spec",
        "spec",
        status,
        draft=draft,
        port=request.host.partition(":")[2] or "80",
        base=_version_of(base),
        is_edited=request.method == "POST" and draft.text != base,
        labels={name: label_of(path) for name, path in draft.paths.items()},
        exists=draft.paths[draft.layer].exists(),
        values=[(key, value, loaded.origins[key]) for key, value in _values_of(loaded).items()],
        **state,
    )


def _text_of(path: Path) -> str:
    return LINE_END.sub("\n", files.read(path).text) if os.path.lexists(path) else ""


def _version_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _values_of(loaded: LoadedSpec) -> dict[str, str]:
    return {key: inline(value) for key, value in dotted_values(loaded.spec).items()}


def _diff_of(name: str, old: str, new: str) -> list[FileDiff]:
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))
    return file_diffs("\n".join([f"diff --git a/{name} b/{name}", *lines])) if lines else []
