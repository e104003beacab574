"""Reading an agent's session, in any harness's format, as a list of turns."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from stress_stack.agents.text_files import read_text
from stress_stack.domain.errors import InputError
from stress_stack.domain.prose import counted
from stress_stack.workflow.caller import Say

MOST_BYTES = 128 * 2**20

type Speaker = Literal["user", "agent", "command", "output"]

_SPEAKERS: dict[str, Speaker] = {
    **dict.fromkeys(("user", "human", "you", "me"), "user"),
    **dict.fromkeys(("assistant", "agent", "agent_message", "ai", "model"), "agent"),
    **dict.fromkeys(("claude", "codex", "gemini", "cursor", "chatgpt"), "agent"),
    **dict.fromkeys(("tool", "toolresult", "tool_result", "function_call_output"), "output"),
}
_NAMES = "|".join(_SPEAKERS)
_LABEL = re.compile(
    rf"^(?:[#*_ ]*({_NAMES})[*_]*:[*_]*|(?:#+ |[*_]+|\[)({_NAMES})(?:\]|[*_]*[ \t]*$))",
    re.IGNORECASE | re.MULTILINE,
)
# Text that harnesses and `dispatch` add to the user's turns. It holds rules that are already known.
_INJECTED = re.compile(
    r"<([a-z]+[-_][-\w]+)>.*?(</\1>|\Z)|\A\s*# (AGENTS\.md instructions|Your role:).*", re.DOTALL
)
_ASIDE = r"(?:```|//|#).*"
_JSON = re.compile(rf'(?:\s*+{_ASIDE}\n)*+[\s\[]*\{{\s*"')
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NOT_SPOKEN = ("isMeta", "isSidechain", "isCompactSummary")
_BAD_STATUS = re.compile(r"exit(ed with)?[ _]code\W{1,3}[1-9]", re.IGNORECASE)


@dataclass(frozen=True)
class Turn:
    speaker: Speaker
    text: str
    call: str = ""
    """Ties a command to its output."""
    output: str = ""
    failed: bool = False
    occasion: str = ""
    """A digest of the transcript up to this turn.

    It is the same in a copy, and after the session has grown.
    """


def read_transcript(path: Path, say: Say) -> list[Turn]:
    """Each command's turn includes its output. The path `-` means stdin."""
    text = read_text(path, MOST_BYTES, strict=False).lstrip("\ufeff").replace("\r", "\n")
    turns: list[Turn] = []
    commands: dict[str, int] = {}
    so_far = hashlib.sha256()
    for raw, found in _pieces(text, say):
        so_far.update(" ".join(raw.split()).encode(errors="replace"))
        for turn in found:
            if turn.speaker == "output":
                if (at := commands.pop(turn.call, None)) is not None:
                    failed = turn.failed or bool(_BAD_STATUS.search(turn.text))
                    turns[at] = replace(turns[at], output=turn.text, failed=failed)
                continue
            said = _INJECTED.sub("", turn.text) if turn.speaker == "user" else turn.text
            if turn.speaker == "command":
                commands[turn.call] = len(turns)
            turns.append(replace(turn, text=said.strip(), occasion=so_far.hexdigest()[:16]))
    if not (turns := [turn for turn in turns if turn.text]):
        raise InputError(
            f"{path} holds no messages.",
            'Give a harness\'s session file, or text whose turns start with "User:" and "Agent:".',
        )
    return turns


def _pieces(text: str, say: Say) -> Iterator[tuple[str, Iterable[Turn]]]:
    if not _JSON.match(text):
        first, *rest = _LABEL.split(_COLOUR.sub("", text))
        yield first, [Turn("agent" if rest else "user", first)]
        for one, other, said in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
            yield said, [Turn(_SPEAKERS[(one or other).lower()], said)]
        return
    lines = [line for line in text.split("\n") if line.strip() and not re.match(_ASIDE, line)]
    whole = _parsed("\n".join(lines))
    if isinstance(whole, dict):
        whole = whole.get("messages", [whole])
    skipped = 0
    for record in whole if isinstance(whole, list) else map(_parsed, lines):
        if isinstance(record, dict):
            yield json.dumps(record), _turns_in(record)
        else:
            skipped += 1
    # Not an error, since a session that is still being written may end in half a line.
    if skipped:
        say(f"Skipped {counted(skipped, 'line')} of the transcript: not a whole JSON object.")


def _turns_in(record: dict[str, Any]) -> Iterator[Turn]:
    """Harnesses differ in their names for these fields, and hardly in their shape."""
    if any(record.get(flag) for flag in _NOT_SPOKEN):
        return
    for wrapper in ("payload", "message", "item"):
        if isinstance(inner := record.get(wrapper), dict):
            yield from _turns_in({"type": record.get("type")} | inner)
            return
    call = str(_first(record, "tool_use_id", "tool_call_id", "toolCallId", "call_id", "id"))
    content = _first(record, "content", "parts", "text", "output", "aggregated_output", "result")
    failed = bool(_first(record, "is_error", "isError", "exit_code"))
    failed |= record.get("status") == "error"
    speaker = _SPEAKERS.get(str(_first(record, "role", "type")).lower())
    if command := _command_in(record):
        yield Turn("command", command, call)
        if content is not None:
            yield Turn("output", json.dumps(content), call, failed=failed)
    elif speaker:
        yield Turn(speaker, _text_of(content), call, failed=failed)
    for blocks in (content, _first(record, "tool_calls", "toolCalls")):
        for block in blocks if isinstance(blocks, list) else ():
            if isinstance(block, dict) and "text" not in block:
                yield from _turns_in(block)


def _command_in(record: dict[str, Any]) -> str:
    arguments = _first(record, "input", "arguments", "args", "function") or record
    if isinstance(arguments, dict):
        arguments = arguments.get("arguments", arguments)
    if isinstance(arguments, str):
        arguments = _parsed(arguments)
    command = _first(arguments, "command", "cmd") if isinstance(arguments, dict) else None
    if isinstance(command, list):
        is_script = command[1:2] in (["-c"], ["-lc"])
        command = " ".join(map(str, command[2:] if is_script else command))
    return command if isinstance(command, str) else ""


def _text_of(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(filter(None, map(_text_of, content)))
    if isinstance(content, dict):
        return "" if content.get("thought") else _text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def _first(record: dict[str, Any], *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) is not None), None)


def _parsed(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
