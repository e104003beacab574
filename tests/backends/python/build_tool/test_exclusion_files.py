import subprocess
import sys

from stress_stack.backends.python.build import PythonPackaging


def test_only_the_users_own_run_is_kept_out(tmp_path):
    files = {
        "pytest.ini": b"",
        "tests/conftest.py": b"MINE = 1\n",
        "tests/test_mine.py": b"from conftest import MINE\ndef test_mine(): ...\n",
        "output/tasks/x/input/test_task.py": b"def test_task(): ...\n",
        "output/repo/test_copy.py": b"def test_copy(): ...\n",
    }
    excluding = PythonPackaging().exclusion_files(["tasks", "repo"])
    for path, content in (
        files | {f"output/{name}": text for name, text in excluding.items()}
    ).items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content)

    def collected(folder: str) -> list[str]:
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q"]
        log = subprocess.check_output(command, cwd=tmp_path / folder, text=True)
        return [line.partition("::")[2] for line in log.splitlines() if "::" in line]

    assert collected(".") == ["test_mine"]
    assert collected("output/tasks/x/input") == ["test_task"]
    assert collected("output/repo") == ["test_copy"]
