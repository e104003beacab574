"""One task in each language, made on bubblewrap and graded by the real Harbor on Docker.

The test daemon has no registry, so each official image is stood in for by our Debian image with
the toolchain where the official one has it.
"""

import shutil
from pathlib import Path

import pytest

from support import harnesses
from support.docker_daemon import IMAGE
from support.sandboxes import backend_ready, require
from support.scenario import SMALL, Scenario

POM = """
    <project><modelVersion>4.0.0</modelVersion>
      <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version>
      <properties>
        <maven.compiler.source>17</maven.compiler.source>
        <maven.compiler.target>17</maven.compiler.target>
      </properties>
      <dependencies><dependency>
        <groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version>
        <scope>test</scope>
      </dependency></dependencies>
    </project>
"""
CMAKE = """
    cmake_minimum_required(VERSION 3.16)
    project(shop C)
    enable_testing()
    add_executable(test_fee tests/test_fee.c src/fee.c)
    add_test(NAME fee COMMAND test_fee)
"""
# In each file, FEE stands for the fee: 50 in the first commit, and 70 in the fix.
PROJECTS = {
    "python": {
        "fee.py": "def fee():\n    return FEE\n",
        "test_fee.py": "from fee import fee\ndef test_fee():\n    assert fee() == FEE\n",
    },
    "go": {
        "go.mod": "module example.invalid/shop\n\ngo 1.21\n",
        "fee.go": "package shop\n\nfunc Fee() int {\n\treturn FEE\n}\n",
        "fee_test.go": 'package shop\n\nimport "testing"\n\n'
        "func TestFee(t *testing.T) {\n\tif Fee() != FEE {\n\t\tt.Fail()\n\t}\n}\n",
    },
    "rust": {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn fee() -> u32 {\n    FEE\n}\n",
        "tests/fee.rs": "#[test]\nfn fee() {\n    assert_eq!(shop::fee(), FEE);\n}\n",
    },
    "javascript": {
        "package.json": '{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "10.8.2"}}',
        "fee.js": "exports.fee = function () {\n  return FEE;\n};\n",
        "test/fee.js": "const assert = require('assert');\n"
        "it('fee', () => {\n  assert.equal(require('../fee').fee(), FEE);\n});\n",
    },
    "cpp": {
        "CMakeLists.txt": CMAKE,
        "src/fee.c": "int fee(void) {\n    return FEE;\n}\n",
        "tests/test_fee.c": "int fee(void);\nint main(void) {\n    return fee() != FEE;\n}\n",
    },
    "java": {
        "pom.xml": POM,
        "src/main/java/Fee.java": "class Fee {\n  static int of() {\n    return FEE;\n  }\n}\n",
        "src/test/java/FeeTest.java": "public class FeeTest {\n  @org.junit.Test\n"
        "  public void fee() {\n    org.junit.Assert.assertEquals(FEE, Fee.of());\n  }\n}\n",
    },
    # Its bats comes from conda-forge, so this also installs a recipe's programs into an image.
    "shell": {
        "fee.sh": "fee() {\n    echo FEE\n}\n",
        "test/fee.bats": '@test "fee" {\n    . ./fee.sh\n    [ "$(fee)" = FEE ]\n}\n',
    },
}
DEBIAN = {
    "rust": "gcc libc6-dev",
    "cpp": "g++ make",
    "java": "default-jdk-headless maven",
}


def installed(language):
    """The folder of this machine's toolchain, if the image takes that."""
    if language == "javascript":
        return Path(shutil.which("node")).resolve().parents[1]
    asking = {"go": ("go", "env", "GOROOT"), "rust": ("rustc", "--print", "sysroot")}
    return Path(harnesses.run(*asking[language]).strip()) if language in asking else None


def stand_in(language, folder):
    folder.mkdir()
    lines = [f"FROM {IMAGE}"]
    if packages := DEBIAN.get(language):
        lines.append(f"RUN apt-get update && apt-get install -y --no-install-recommends {packages}")
    if toolchain := installed(language):
        skipped = shutil.ignore_patterns("share")
        shutil.copytree(toolchain, folder / "toolchain", symlinks=True, ignore=skipped)
        lines += ["COPY toolchain /usr/local/toolchain", "ENV PATH=/usr/local/toolchain/bin:$PATH"]
    (folder / "Dockerfile").write_text("\n".join(lines))
    tag = f"stand-in-{language}"
    building = ("docker", "build", "--quiet", "--network=host", "--tag", tag, folder)
    harnesses.run(*building, env={"DOCKER_BUILDKIT": "0"})
    return tag


@pytest.fixture(scope="module")
def daemon():
    require("docker")
    with backend_ready("docker") as running:
        yield running


@pytest.mark.parametrize("language", PROJECTS)
def test_harbor_scores_the_oracle_1_and_the_no_op_0(daemon, tmp_path, language):
    scenario = Scenario(tmp_path)
    for name, fee in (("start", "50"), ("fix", "70")):
        files = {path: text.replace("FEE", fee) for path, text in PROJECTS[language].items()}
        scenario.commit(name, f"Charge a fee of {fee}", files)
    task = scenario.run(validate={"mutants": 0, "repeats": 1, **SMALL}).task("fix")
    assert task.record["language"] == language

    image, dataset = stand_in(language, tmp_path / "image"), tmp_path / "harbor"
    scenario.cli("export", "output", "--format", "harbor", "--to", dataset, "--base-image", image)
    for agent, reward in (("oracle", 1), ("nop", 0)):
        trial = harnesses.harbor_run(dataset, agent, tmp_path / agent)[task.folder.name]
        assert (trial.reward, trial.error) == (reward, None), trial.log
