"""`lessons hook`: the entry in a harness's settings that reflects on each session as it ends."""

import json
from pathlib import Path
from typing import Any

from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError
from stress_stack.workflow.lessons.file_edits import FileEdit, open_for_edit

COMMAND = "stress-stack lessons reflect --hook"
_EVENT = "SessionEnd"
_SETTINGS = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
}


def hook_change(root: Path, harness: str, *, wanted: bool) -> FileEdit:
    if harness not in _SETTINGS:
        raise InputError(f"There is no hook for {harness}.", f"Choose {', '.join(_SETTINGS)}.")
    change = open_for_edit(root, _SETTINGS[harness])
    ours = {"hooks": [{"type": "command", "command": COMMAND}]}
    try:
        settings = json.loads(change.before.strip() or "{}")
        groups = settings.setdefault("hooks", {}).setdefault(_EVENT, [])
        held = [group for group in groups if _holds_ours(group)]
        if bool(held) == wanted:
            return change
        if wanted:
            groups.append(ours)
        for group in held:
            group["hooks"] = [hook for hook in group["hooks"] if hook.get("command") != COMMAND]
            if not group["hooks"]:
                groups.remove(group)
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(
            f"{change.file} is not plain JSON settings, so it is left as it is: {error}.",
            f"Edit hooks.{_EVENT} by hand. The entry is {json.dumps(ours)}",
        ) from None
    for owner, name in ((settings["hooks"], _EVENT), (settings, "hooks")):
        if not owner[name]:
            del owner[name]
    return change.to(json.dumps(settings, indent=2, ensure_ascii=False) + "\n" if settings else "")


def ended_session() -> Path | None:
    """The transcript that a harness names on a hook's stdin."""
    try:
        named = json.loads(read_text(Path("-")))["transcript_path"]
        return Path(named).expanduser() if named else None
    except (ValueError, KeyError, TypeError):
        raise InputError("--hook reads a harness's JSON, with transcript_path, on stdin.") from None


def _holds_ours(group: Any) -> bool:
    return any(hook.get("command") == COMMAND for hook in group.get("hooks", ()))
