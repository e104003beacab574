"""Where a Java project keeps what, and which toolchain it gets."""

import pytest

from stress_stack.backends.java import LANGUAGE as JAVA
from stress_stack.backends.java.scripts.build_tools import ToolError
from stress_stack.domain.errors import InputError, SpecError
from stress_stack.environment.detection import LayoutChoices

TOOL = JAVA.build_tool
CI = ".github/workflows/test.yml"
WRAPPER = "gradle/wrapper/gradle-wrapper.properties"


def image(files, version=None):
    files = {path: text.encode() for path, text in files.items()}
    return TOOL.toolchain(TOOL.detect(files, TOOL.layout(files)), version).image


def matrix(*jdks):
    return f"jobs: {{test: {{strategy: {{matrix: {{java: {list(jdks)}}}}}}}}}"


def test_roles_follow_the_source_sets():
    roles = {
        "server/pom.xml": "runner",
        "server/lib/driver.jar": "runner",
        "server/core/src/main/java/shop/test/Probe.java": "source",
        "server/core/src/main/java-templates/shop/Version.java": "other",
        "server/core/src/main/resources/shop.properties": "other",
        "server/core/src/jmh/java/Speed.java": "other",
        "server/core/src/test/java/shop/ProbeTest.java": "test",
        "server/core/src/test/resources/sample/pom.xml": "test",
        "server/core/src/test/resources/sample/src/main/java/Sample.java": "test",
        "server/core/src/testFixtures/java/Samples.java": "test",
        "server/examples/src/main/java/Hello.java": "other",
    }
    layout = TOOL.layout(dict.fromkeys(roles, b""))
    assert {path: layout.role(path).value for path in roles} == roles
    module = TOOL.layout(dict.fromkeys(roles, b""), "server/core")
    assert (layout.root, module.root, module.suite_paths) == ("server", "server", ("server/core",))


def test_a_project_that_is_named_like_an_example_has_code_of_its_own():
    paths = ("demo/pom.xml", "demo/src/main/java/Cart.java")
    assert TOOL.layout(dict.fromkeys(paths, b"")).role(paths[1]).value == "source"


def test_a_project_without_source_sets_has_its_tests_by_folder_or_name():
    paths = ("pom.xml", "src/shop/Cart.java", "src/shop/CartTest.java", "test/shop/Samples.java")
    layout = TOOL.layout(dict.fromkeys(paths, b""))
    assert [layout.role(path).value for path in paths] == ["runner", "source", "test", "test"]


def test_an_assertion_helper_belongs_to_the_tests_unless_the_project_uses_it():
    helper, cart = "kit/src/main/java/shop/Assertions.java", "core/src/main/java/shop/Cart.java"
    files = {
        "pom.xml": b"",
        helper: b"public class Assertions {\n  public static void assertPaid(int due) {\n"
        b"    if (due > 0) throw new AssertionError();\n  }\n}\n",
        cart: b"public class Cart {}\n",
        "core/src/test/java/CartTest.java": b"import shop.Cart;\n"
        b"import static shop.Assertions.assertPaid;\n",
    }
    assert LayoutChoices().layout(TOOL, files).role(helper).value == "test"
    files[cart] = b"public class Cart { void pay() { Assertions.assertPaid(0); } }\n"
    assert LayoutChoices().layout(TOOL, files).role(helper).value == "source"


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"pom.xml": "<source>1.8</source>"}, "maven:3.9-eclipse-temurin-17"),
        ({"pom.xml": "<java.version>21</java.version>"}, "maven:3.9-eclipse-temurin-21"),
        ({"pom.xml": "<profiles><release>25</release></profiles>"}, "maven:3.9-eclipse-temurin-17"),
        ({"pom.xml": "<v>21</v><release>${v}</release>"}, "maven:3.9-eclipse-temurin-21"),
        ({"pom.xml": "", CI: matrix(8, 11)}, "maven:3.9-eclipse-temurin-11"),
        ({"pom.xml": "", ".sdkmanrc": "java=21.0.2-tem"}, "maven:3.9-eclipse-temurin-21"),
        ({"build.gradle": "sourceCompatibility = JavaVersion.VERSION_1_8"}, "gradle:8-jdk17"),
        ({"build.gradle.kts": "JavaLanguageVersion.of(25)"}, "gradle:9-jdk25"),
        ({"build.gradle": "", WRAPPER: "gradle-6.8-bin.zip"}, "gradle:6-jdk11"),
        ({"build.gradle": "", WRAPPER: "gradle-7.6-bin.zip"}, "gradle:8-jdk17"),
    ],
)
def test_the_toolchain_is_one_that_the_project_builds_with(files, wanted):
    assert image(files) == wanted


def test_a_task_s_record_names_its_whole_toolchain():
    assert TOOL.toolchain(None, "21-gradle9").image == "gradle:9-jdk21"
    assert image({"build.gradle": ""}, "1.8") == "gradle:8-jdk8"


def test_what_cannot_be_built_is_refused_with_the_reason():
    with pytest.raises(InputError, match=r"no pom\.xml or build\.gradle"):
        image({"build.xml": "", "src/Cart.java": ""})
    with pytest.raises(SpecError, match="not a JDK of 8 or later"):
        image({"pom.xml": ""}, "7")


def test_a_build_tool_s_failure_is_cut_to_its_cause_and_the_network_s_is_marked():
    gradle = "Welcome\n* What went wrong:\nPlugin 'x' was not found\n\n* Try:\n> Run with --scan"
    assert str(ToolError(gradle)) == "Plugin 'x' was not found"
    maven = "[INFO] Scanning\n[ERROR] Could not transfer artifact a:b: Read timed out\n"
    assert str(ToolError(maven)).startswith("network timeout: Could not transfer")
