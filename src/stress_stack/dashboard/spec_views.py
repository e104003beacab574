"""The spec's editor. Saving takes two requests: one that previews, and one that confirms it."""

from threading import Lock

from flask import Flask, Response, abort, redirect, request
from werkzeug import Response as AnyResponse

from stress_stack.dashboard.drafts import Draft, diff_of, text_of, values_of, version_of
from stress_stack.dashboard.pages import link, page, site
from stress_stack.domain.errors import SpecError, StressStackError
from stress_stack.spec.files import LINE_END, MAX_BYTES, label_of
from stress_stack.spec.loading import FileLayer
from stress_stack.spec.model import VERSION

_saving = Lock()
_bases: dict[str, str] = {}
"""Each text that an editor was opened on, by its version, to merge from."""


def register(app: Flask) -> None:
    app.get("/spec")(spec)
    app.post("/spec")(edit)


def spec() -> Response:
    layer = _layer()
    held = text_of(site().layers[layer])
    draft = Draft(site().layers, layer, held or f"version: {VERSION}\n")
    return _editor(draft, held, saved="saved" in request.args)


def edit() -> AnyResponse:
    layer, form = _layer(), request.form
    draft = Draft(site().layers, layer, LINE_END.sub("\n", form["text"]))
    # An editor that an earlier start opened on another text has nothing in common to merge from.
    base = _bases.get(form["base"], "")
    try:
        if len(draft.text.encode()) > MAX_BYTES:
            raise SpecError(f"A spec has at most {MAX_BYTES // 1024} KiB, and this has more.")
        with _saving:
            path = draft.paths[layer]
            held = text_of(path)
            if held == draft.text != base and "save" in form:
                # The same request came twice, and the first has saved it.
                return redirect(link("spec", layer=layer, saved="1"), 303)
            if held == draft.text or version_of(held) == form["base"]:
                base = held
            if held != base:
                merged, clashes = draft.merged(base, held)
                meanwhile = diff_of(path.name, base, held)
                return _editor(merged, held, 409, meanwhile=meanwhile, clashes=clashes)
            if form.get("save") == draft.seal:
                draft.load()
                draft.save()
                return redirect(link("spec", layer=layer, saved="1"), 303)
        seal = draft.seal
        preview = draft.preview(site().scene.loaded)
    except (StressStackError, OSError) as error:
        # Never the error page, which would lose the text.
        return _editor(draft, base, 422, problem=str(error))
    return _editor(draft, base, preview=preview, seal=seal, outdated="save" in form)


def _layer() -> FileLayer:
    asked = request.args.get("layer", "project")
    return next((name for name in site().layers if name == asked), None) or abort(404)


def _editor(draft: Draft, base: str, status: int = 200, **state: object) -> Response:
    loaded = site().scene.loaded
    _bases[version_of(base)] = base
    return page(
        "spec",
        "spec",
        status,
        draft=draft,
        port=request.host.partition(":")[2] or "80",
        base=version_of(base),
        is_edited=request.method == "POST" and draft.text != base,
        labels={name: label_of(path) for name, path in draft.paths.items()},
        exists=draft.paths[draft.layer].exists(),
        values=[(key, value, loaded.origins[key]) for key, value in values_of(loaded).items()],
        **state,
    )
