"""`stress-stack`, which also adds up its sandboxes' seconds by purpose.

python benchmarks/traced.py RECORD.json [arguments of `stress-stack`]
"""

import atexit
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path
from threading import Lock

from stress_stack.cli.main import main
from stress_stack.engine.context import Context

said: dict[str, str] = {}
seconds: Counter[str] = Counter()
runs: Counter[str] = Counter()
usual_say, lock = Context.say, Lock()


def say(context: Context, text: str) -> None:
    said[context.step_id] = text
    usual_say(context, text)


def purpose(context: Context) -> str:
    """The gate for validation, else the stage."""
    if context.stage != "validate":
        return context.stage
    return "validate: " + re.split(r"[-: ]", said.get(context.step_id, ""))[0]


class TimedSandbox:
    """Stands in for a step's sandbox. The step already has its slot, so waiting is not counted."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getattr__(self, name: str):
        return getattr(self._context.session.sandbox, name)

    def run(self, *arguments):
        start = time.monotonic()
        result = self._context.session.sandbox.run(*arguments)
        with lock:
            seconds[purpose(self._context)] += time.monotonic() - start
            runs[purpose(self._context)] += 1
        return result


def record(path: Path) -> None:
    spent = {name: [runs[name], round(total, 1)] for name, total in seconds.most_common()}
    own = round(time.process_time(), 1)
    path.write_text(json.dumps({"own_cpu_seconds": own, "runs_and_seconds": spent}))


if __name__ == "__main__":
    Context.say, Context.sandbox = say, property(TimedSandbox)
    atexit.register(record, Path(sys.argv.pop(1)))
    main()
