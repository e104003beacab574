"""Our own time and peak memory for a finished run, without waiting for its tests again.

    cd CLONE && python benchmarks/replay.py [flags of `stress-stack run`] > /dev/null

The store answers for the steps that mostly wait for a sandbox, test generation among them. All
other steps run again. The figures are the last line of standard error.
"""

import atexit
import json
import re
import sys
import time
from pathlib import Path

from stress_stack.cli.main import main
from stress_stack.engine import context, planner

WAITING = {"run-tests", "judge-batch", "script", "rewrite", "lock", "image", "era", "testgen"}
usual_recall, usual_keep = context.recall, context.Session.keep
done_again: set[str] = set()


def recall(store, step):
    return usual_recall(store, step) if step.kind in WAITING or step.key in done_again else None


def keep(session: context.Session, key: str, result: object) -> None:
    usual_keep(session, key, result)
    done_again.add(key)


def report() -> None:
    (peak,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    figures = {"own_cpu_seconds": round(time.process_time(), 1), "peak_mib": int(peak) // 1024}
    print(json.dumps(figures), file=sys.stderr)


if __name__ == "__main__":
    context.recall = planner.recall = recall
    context.Session.keep = keep
    atexit.register(report)
    sys.argv.insert(1, "run")
    main()
