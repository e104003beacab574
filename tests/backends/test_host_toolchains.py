from stress_stack.backends.host_toolchains import output_of, programs_on_path


def test_no_program_is_taken_from_the_repository_or_from_shims(tmp_path, monkeypatch):
    for folder in ("relative", "shims", "bin"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "tool").write_text("#!/bin/sh\npwd\n")
        (tmp_path / folder / "tool").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"relative:{tmp_path}/shims:{tmp_path}/bin")

    assert list(programs_on_path("tool")) == [tmp_path / "bin/tool"]
    assert next(programs_on_path("tool", shims=True)) == tmp_path / "shims/tool"
    assert output_of(tmp_path / "bin/tool") == "/"
    assert output_of(tmp_path / "absent") == ""
