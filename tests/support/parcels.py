"""A project of two functions, for tests that need tasks or stages and not their variety."""

import fcntl
import io
import json
import signal
from contextlib import redirect_stderr, redirect_stdout

import pytest

from stress_stack.cli.main import main
from support.product import Ran, shared_folder
from support.repos import Repo

ANSWER = "surcharge = weight * 2 + 17"
SHIPPING = f'''\
def shipping(weight):
    """5, and for over 20 kg also 17 and 2 a kg."""
    if weight <= 20:
        return 5
    {ANSWER}
    return 5 + surcharge
'''
LABEL = '''\
def label(stream):
    """The first line, in capitals."""
    line = stream.readline()
    if not line:
        return "EMPTY"
    return line.strip().upper()
'''
FILES = {
    "pyproject.toml": '[project]\nname = "parcels"\nversion = "1.0"\n',
    ".gitignore": "*.log\n",
    "parcels/__init__.py": "",
    "parcels/prices.py": SHIPPING,
    "parcels/labels.py": LABEL,
    "tests/test_prices.py": """
        from parcels.prices import shipping

        def test_shipping():
            assert [shipping(w) for w in (1, 20, 21, 30)] == [5, 5, 64, 82]
    """,
    "tests/test_labels.py": """
        import io

        from parcels.labels import label

        def test_label():
            assert label(io.StringIO("ada \\n")) == "ADA"
    """,
}
PRICES, LABELS = "excision-prices-shipping", "excision-labels-label"


class Parcels:
    def __init__(self, folder):
        self.folder = folder
        self.output = folder / "output"
        Repo(folder / "project").commit("Add parcels", FILES)
        self.spec()

    def spec(self, **more):
        stages = {
            "mine": {"sources": ["excision"]},
            "validate": {"repeats": 1, "mutants": 0},
            **{name: {"enabled": False} for name in ("hygiene", "testgen", "index")},
            **more.pop("stages", {}),
        }
        usual = {"version": 1, "target": {"repo": "project"}, "stages": stages}
        usual["sandbox"] = {"backend": "bubblewrap"}
        spec = {**usual, "quotas": {"total": 2, "prefer": []}, **more}
        (self.folder / "stress.yaml").write_text(json.dumps(spec, indent=2))

    def cli(self, *arguments, status=0, env=None):
        """In this process: starting another would cost more than most of these commands do."""
        store = {"STRESS_STACK_STORE": str(shared_folder() / "store")}
        out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            patch.chdir(self.folder)
            patch.setattr("sys.argv", ["stress-stack", *map(str, arguments), "--json"])
            for name, value in (store | (env or {})).items():
                patch.setenv(name, value)
            with pytest.raises(SystemExit) as ended:
                main()
        signal.signal(signal.SIGTERM, handler)
        assert ended.value.code == status, f"{out.getvalue()}\n{err.getvalue()}"
        return Ran(status, out.getvalue(), err.getvalue())

    def run(self):
        """Only the first call, in any test process, is slow."""
        with (shared_folder() / "parcels.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return self.cli("run", "--jobs", 1).json
