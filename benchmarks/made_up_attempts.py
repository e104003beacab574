"""Made-up results of `eval` for each task of an output folder, to see the views under load."""

import json
import random
from dataclasses import replace
from pathlib import Path

from stress_stack.agents.models.apis.api import Exchange, assistant, tool_call
from stress_stack.agents.models.budget import Usage
from stress_stack.evaluation.attempt_records import AttemptRecord, AttemptStatus
from stress_stack.evaluation.recording import with_files
from stress_stack.evaluation.summary import Roster, summarise, tasks_digest
from stress_stack.evaluation.transcripts import Transcript
from stress_stack.store.values import encode, readable

PATCH = b"diff --git a/rates.py b/rates.py\n--- a/rates.py\n+++ b/rates.py\n@@ -1,0 +1,40 @@\n"
PATCH += b"+    total += rate * weight\n" * 40
LOG = "tests/test_rates.py ..F. [100%]\n" * 30


def transcript(task: str, turns: int) -> bytes:
    written, messages = Transcript(task), [{"role": "user", "content": task}]
    for turn in range(1, turns + 1):
        reply = assistant(
            f"Step {turn} of {task}", [tool_call(turn, "bash", {"command": "pytest"})]
        )
        written.add_call(Exchange([*messages], [], reply, Usage(), is_cut_short=False))
        messages += [reply, {"role": "tool", "tool_call_id": turn, "content": LOG}]
    return written.content("Done.")


def attempt(entry: dict, rank: int, is_resolved: bool) -> AttemptRecord:
    return AttemptRecord(
        format_version=1,
        contender=f"agent-{rank}",
        task=entry["id"],
        attempt=1,
        outcome=AttemptStatus.RESOLVED if is_resolved else AttemptStatus.UNRESOLVED,
        resolved=is_resolved,
        reason="made up",
        harness="pi",
        model=f"vendor/model-{rank}",
        network="proxy",
        setup="made-up",
        task_digest="made-up",
        source=entry["source"],
        difficulty=entry["difficulty"],
        module=entry["module"],
        language="python",
        backend="bubblewrap",
        started="2026-01-01T00:00:00+00:00",
        seconds=60,
        cost=0.02 * 3**rank,
        calls=30,
        prompt_tokens=600_000,
        completion_tokens=12_000,
        patch=None,
        transcript=None,
        score=1 if is_resolved else 0.5,
        failed={} if is_resolved else {"tests/test_rates.py::test_rounding": "failed"},
        failures=0 if is_resolved else 5,
    )


def attempted(output: Path, contenders: int, turns: int) -> None:
    rng, lines = random.Random(0), []
    for entry in json.loads((output / "tasks.json").read_text())["tasks"]:
        ease = rng.gauss(0, 1.5)
        files = {"patch.diff": PATCH, "transcript.jsonl": transcript(entry["id"], turns)}
        for rank in range(contenders):
            line = attempt(entry, rank, rng.gauss(ease + 0.5 * rank - 1, 1) > 0)
            lines.append(with_files(output, line, files | {"grade.log": LOG.encode()}))
    summary = summarise(lines, lines, Roster({line.contender: "made-up" for line in lines}, {}, {}))
    (output / "results.jsonl").write_bytes(b"".join(encode(line) + b"\n" for line in lines))
    current = replace(summary, tasks_digest=tasks_digest(output))
    (output / "evaluation.json").write_bytes(readable(current))
