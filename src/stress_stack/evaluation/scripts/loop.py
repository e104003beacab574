"""The harness of a contender that names only a model: it has a shell, and nothing else.

Usage: python3 loop.py BASE_URL TOKEN < brief
The proxy holds it to its limits on turns and tokens, as it does any harness.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

_MOST_REMINDERS = 2
_COMMAND_SECONDS = 300
_SHOWN_BYTES = 12_000
_ROLE = (
    "You are a software engineer. Do the task by running shell commands in the repository. "
    "Each command starts anew in its root. When you are done, reply without a command."
)
_NOTHING_CHANGED = (
    "No file has changed yet, and only changes to files count. Text in a reply is not run: "
    "call the bash tool to read and edit the files."
)
_CUT_SHORT = "Your reply reached its limit of tokens, so none of it was run. Take smaller steps."
_TOOL = {
    "name": "bash",
    "description": "Run a shell command, and get its output and exit status.",
    "parameters": {
        "type": "object",
        "properties": {"command": {"type": "string"}},
        "required": ["command"],
    },
}


def main(base_url: str, token: str) -> None:
    messages: list[dict[str, Any]] = [
        {"role": "system", "content": _ROLE},
        {"role": "user", "content": sys.stdin.read()},
    ]
    start, reminders = _stamps(), 0
    while True:
        choice = _ask(base_url, token, messages)
        reply = {**(choice.get("message") or {}), "role": "assistant"}
        is_cut_short, text = choice.get("finish_reason") == "length", reply.get("content") or ""
        if reply.get("tool_calls") and not is_cut_short:
            reminders = 0
            messages += [reply, *map(_result, reply["tool_calls"])]
        elif reminders < _MOST_REMINDERS and (is_cut_short or _stamps() == start):
            reminders += 1
            # Services refuse an empty message, and a tool call that has no result.
            messages.append({"role": "assistant", "content": text or "(no reply)"})
            advice = _CUT_SHORT if is_cut_short else _NOTHING_CHANGED
            messages.append({"role": "user", "content": advice})
        else:
            print(text)
            return


def _ask(base_url: str, token: str, messages: list[dict[str, Any]]) -> dict[str, Any]:
    url = urlsplit(base_url)
    body = json.dumps({"messages": messages, "tools": [{"type": "function", "function": _TOOL}]})
    connection = HTTPConnection(url.netloc)
    connection.request(
        "POST", f"{url.path}/chat/completions", body, {"Authorization": f"Bearer {token}"}
    )
    answer = json.load(connection.getresponse())
    connection.close()
    if not answer.get("choices"):
        sys.exit(answer["error"].get("message") or "The model service refused the request.")
    return dict(answer["choices"][0])


def _stamps() -> dict[str, int]:
    """When each file was written. Hidden folders and bytecode are left out: tools write those."""
    found = {}
    for parent, folders, names in os.walk("."):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__"]
        for path in (f"{parent}/{name}" for name in names):
            with suppress(OSError):
                found[path] = os.lstat(path).st_mtime_ns
    return found


def _result(call: dict[str, Any]) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": call.get("id"), "content": _carry_out(call["function"])}


def _carry_out(call: dict[str, Any]) -> str:
    # A file, since a pipe would keep us waiting for whatever the command leaves running.
    with tempfile.TemporaryFile() as output:
        try:
            given = call["arguments"]
            command = (json.loads(given) if isinstance(given, str) else given)["command"]
            shell = subprocess.Popen(
                ["bash" if os.access("/bin/bash", os.X_OK) else "sh", "-c", command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (KeyError, OSError, TypeError, ValueError) as error:
            return f'Call bash with {{"command": "..."}}: {error!r}'
        with suppress(subprocess.TimeoutExpired):
            shell.wait(_COMMAND_SECONDS)
        ending = f"exit status {shell.returncode}"
        if shell.returncode is None:
            os.killpg(shell.pid, signal.SIGKILL)
            ending = f"stopped after {_COMMAND_SECONDS} s"
        skipped = max(0, output.seek(0, os.SEEK_END) - _SHOWN_BYTES)
        output.seek(skipped)
        text = output.read(_SHOWN_BYTES).decode(errors="replace")
    return (f"[{skipped} bytes left out]\n" if skipped else "") + f"{text}\n[{ending}]"


if __name__ == "__main__":
    main(*sys.argv[1:])
