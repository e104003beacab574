"""One Gradle build of two projects, in both of its languages."""

import pytest

from stress_stack.backends.java import LANGUAGE as JAVA
from stress_stack.domain.runner_protocol import Outcome
from support.locked_project import LockedProject
from support.product import shared_folder

PRICES, TESTS = "core/src/main/java/shop/Prices.java", "till/checks/shop/TillChecks.java"
FILES = {
    "settings.gradle": "rootProject.name = 'shop'\ninclude 'core', 'till'\n",
    "gradle/wrapper/gradle-wrapper.properties": "distributionUrl=gradle-8.5-bin.zip\n",
    "core/build.gradle": """
        plugins { id 'java-library'; id 'java-test-fixtures' }
        version = '7'
        java { toolchain { languageVersion = JavaLanguageVersion.of(11) } }
        repositories { mavenCentral() }
        dependencies {
            compileOnly 'org.projectlombok:lombok:1.18.36'
            annotationProcessor 'org.projectlombok:lombok:1.18.36'
            testImplementation 'junit:junit:4.13.2'
        }
        processResources { expand(version: project.version) }
        def generated = layout.buildDirectory.dir('generated/fee')
        sourceSets.main.java.srcDir(tasks.register('writeFee') {
            outputs.dir(generated)
            doLast {
                generated.get().file('Fee.java').asFile.text =
                    'package shop; class Fee { static int CENTS = 2; }'
            }
        })
    """,
    "core/src/main/resources/shop.properties": "version=${version}\n",
    PRICES: """
        package shop;

        @lombok.AllArgsConstructor
        public class Prices {
            int price;

            public int total() { return price + Fee.CENTS; }
        }
    """,
    "core/src/testFixtures/java/shop/Samples.java": "package shop;\n"
    "public class Samples { public static Prices five() { return new Prices(5); } }\n",
    "core/src/test/java/shop/Versions.java": """
        package shop;

        public class Versions extends junit.framework.TestCase {
            public void testIsFilledIn() {
                assertEquals("7", java.util.ResourceBundle.getBundle("shop").getString("version"));
            }
        }
    """,
    "till/build.gradle.kts": """
        plugins { java; jacoco }
        repositories { mavenCentral() }
        sourceSets.test { java.srcDir("checks") }
        dependencies {
            testImplementation(testFixtures(project(":core")))
            testImplementation(platform("org.junit:junit-bom:5.11.4"))
            testImplementation("org.junit.jupiter:junit-jupiter")
            testImplementation("org.mockito:mockito-core:5.14.2")
        }
        tasks.test {
            useJUnitPlatform { excludeTags("slow") }
            systemProperty("coin", "euro")
        }
    """,
    TESTS: """
        package shop;

        import static org.junit.jupiter.api.Assertions.assertEquals;
        import static org.mockito.Mockito.mock;

        import org.junit.jupiter.api.*;

        class TillChecks {
            @Test void isDue() { assertEquals(7, Samples.five().total()); }
            @Test void hasTheCoin() { assertEquals("euro", System.getProperty("coin")); }
            @Test void isMocked() { assertEquals(0, mock(Prices.class).total()); }
            @Test @Tag("slow") void isLeftOut() {}
        }
    """,
}


@pytest.fixture(scope="module")
def shop():
    """With a store of its own, so that no jar comes from what Maven has downloaded."""
    return LockedProject(JAVA, (), shared_folder() / "gradle", FILES)


def test_the_tests_that_gradle_would_run_pass(shop):
    assert (shop.lock.toolchain_version, shop.lock.notes) == ("17-gradle8", ())
    old = "core/src/test/java/shop/Versions.java::testIsFilledIn"
    assert {result.id: result.outcome for result in shop.run().results} == dict.fromkeys(
        (old, f"{TESTS}::isDue", f"{TESTS}::hasTheCoin", f"{TESTS}::isMocked"), Outcome.PASSED
    )


def test_a_project_is_tested_with_its_sibling_from_the_tree(shop):
    edit = {PRICES: shop.tree[PRICES].replace(b"price + Fee", b"price - Fee")}
    assert shop.run(edit, paths=("till",)).having(Outcome.FAILED) == {f"{TESTS}::isDue"}
