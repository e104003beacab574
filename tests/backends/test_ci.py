"""What any back end can learn from CI files and task files."""

from textwrap import dedent

from stress_stack.backends.ci import apt_packages, arguments_of, ci_jobs
from stress_stack.backends.config_files import ConfigFiles

WORKFLOW = ".github/workflows/ci.yml"
TEXTS = {
    WORKFLOW: """
        env: {LEVEL: "1"}
        jobs:
          unit:
            strategy: {matrix: {tool: [3.10]}}
            steps:
              - run: sudo apt-get install -y libfoo-dev && mvn -q verify
              - {run: mvn site, if: always()}
          windows: {runs-on: windows-latest, steps: [{run: build.bat}]}
          docs: {steps: [{run: make html}]}
        """,
    ".gitlab-ci.yml": "test: {image: 'maven:3', script: [make check]}",
    ".travis.yml": "script: [unclosed",
    "app/Makefile": "check:\r\n\tmvn \\\r\n-Pfast test # quick\r\n# mvn deploy\r\n",
    "other/Makefile": "check:\n\tmvn install\n",
}
FILES = {path: dedent(text).encode() for path, text in TEXTS.items()}


def test_the_linux_jobs_are_parsed_and_a_malformed_file_is_noted():
    top = ConfigFiles(FILES, "")
    unit, docs, gitlab = ci_jobs(top)

    assert unit.commands[-1] == ["mvn", "-q", "verify"]
    assert unit.conditional_commands == [["mvn", "site"]]
    assert (unit.settings[0], unit.variables) == ({"tool": ["3.10"]}, {"LEVEL": "1"})
    assert (unit.is_side_job, docs.is_side_job) == (False, True)
    assert (gitlab.image, gitlab.commands) == ("maven:3", [["make", "check"]])
    assert top.malformed == {".travis.yml"}


def test_calls_are_found_in_ci_files_and_in_the_projects_own_task_files():
    calls = [(text.split()[0], path) for text, path in arguments_of("mvn", FILES, "app")]

    assert calls == [("-q", WORKFLOW), ("site,", WORKFLOW), ("-Pfast", "app/Makefile")]
    assert ("libfoo-dev", WORKFLOW) in apt_packages(FILES, "app")
