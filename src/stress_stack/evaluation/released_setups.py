"""The digest by which release 0.1.0 knew a contender's attempts. Its inputs must never change."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from stress_stack.agents.role_routes import Route
from stress_stack.evaluation.harness_mounts import files_in
from stress_stack.spec.agent_keys import Harness
from stress_stack.store.values import encode


def released_setup(
    route: Route, harness: Harness, is_online: bool, seconds: int, mounted: Iterable[Path]
) -> str:
    settings = (route.harness, route.model, is_online, seconds)
    digest = hashlib.sha256(encode([settings, _as_released(route.harness, harness)]))
    for path in mounted:
        if path.is_file():
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(b"%d" % sum(file.lstat().st_size for file in files_in(path)))
    return digest.hexdigest()[:12]


def _as_released(name: str | None, harness: Harness) -> dict[str, Any]:
    """Undoes our own later edits to claude and pi, which don't change what those can solve.

    codex is not among them: it could run no command then, so its attempts say nothing of it.
    """
    keys = harness.model_dump(exclude_defaults=True)
    if name == "claude" and keys.pop("prefers_login", False):
        return {key: v for key, v in keys.items() if key not in ("with_service", "in_sandbox")}
    if name == "pi" and "@earendil-works/" in keys.get("install", ""):
        token, served = "STRESS_STACK_PROXY_TOKEN", keys["with_service"]
        keys["install"] = keys["install"].replace("@earendil-works/", "@mariozechner/")
        served["variables"] |= {token: "{api_key}"}
        served["files"]["models.json"] = served["files"]["models.json"].replace("{api_key}", token)
    return keys
