"""One Maven build of several modules, with much of what real ones do."""

import json

import pytest

from stress_stack.backends.java import LANGUAGE as JAVA
from stress_stack.domain.runner_protocol import Outcome
from stress_stack.environment.container import OTHER_CONDITIONS
from support.locked_project import LockedProject
from support.product import shared_folder


def dependency(coordinates, more="<scope>test</scope>"):
    group, name, version = coordinates.split(":")
    return (
        f"<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>"
        f"<version>{version}</version>{more}</dependency>"
    )


def plugin(name, settings, group="org.apache.maven.plugins"):
    return f"<plugin><groupId>{group}</groupId><artifactId>{name}</artifactId>{settings}</plugin>"


def pom(name, dependencies=(), plugins=(), build="", group="shop"):
    return f"""
        <project><modelVersion>4.0.0</modelVersion>
        <parent><groupId>shop</groupId><artifactId>all</artifactId><version>7</version></parent>
        <groupId>{group}</groupId><artifactId>{name}</artifactId>
        <dependencies>{"".join(dependencies)}</dependencies>
        <build>{build}<plugins>{"".join(plugins)}</plugins></build></project>
    """


def execution(goal, settings="", version=""):
    run = f"<execution><goals><goal>{goal}</goal></goals></execution>"
    return f"{version}<executions>{run}</executions><configuration>{settings}</configuration>"


PRICES, TILL = "core/src/main/java/shop/Prices.java", "till/src/main/java/shop/Till.java"
OLD, NEW = "core/src/test/java/shop/PricesTest.java", "till/src/test/java/shop/TillTest.java"
FILES = {
    "pom.xml": f"""
        <project><modelVersion>4.0.0</modelVersion>
        <groupId>shop</groupId><artifactId>all</artifactId><version>7</version>
        <packaging>pom</packaging>
        <modules><module>core</module><module>till</module><module>lost</module>
          <module>own</module></modules>
        <properties><maven.compiler.release>17</maven.compiler.release></properties>
        <build><plugins>
        {plugin("maven-enforcer-plugin", execution("enforce", "<rules><alwaysFail/></rules>"))}
        </plugins></build></project>
    """,
    "core/pom.xml": pom(
        "core",
        [dependency("junit:junit:4.11")],
        [
            plugin("maven-jar-plugin", execution("test-jar")),
            plugin(
                "templating-maven-plugin",
                execution("filter-sources", version="<version>3.0.0</version>"),
                "org.codehaus.mojo",
            ),
        ],
        "<resources><resource><directory>src/main/resources</directory>"
        "<filtering>true</filtering></resource></resources>",
    ),
    "core/src/main/java/module-info.java": "module shop { exports shop; }",
    "core/src/main/java-templates/shop/Version.java": "package shop;\n"
    "class Version { static final int NUMBER = ${project.version}; }\n",
    "core/src/main/resources/shop.properties": "version=${project.version}\nname=shop\n",
    PRICES: """
        package shop;

        public class Prices {
            public static final int FEE = 2;
            static final int START = start();

            static int start() {
                return 1;
            }

            public static int total(int price) {
                check(price);
                return price + FEE;
            }

            static void check(int price) {
                if (price < 0) throw new IllegalArgumentException();
            }
        }
    """,
    "core/src/test/java/shop/Samples.java": "package shop;\n"
    "public class Samples { public static int price() { return 5; } }\n",
    OLD: """
        package shop;

        import static org.junit.Assert.assertEquals;

        import org.junit.Test;

        public class PricesTest {
            @Test
            public void addsTheFee() {
                assertEquals(7, Prices.total(5));
            }

            @Test(expected = IllegalArgumentException.class)
            public void refuses() { Prices.total(-1); }

            @Test
            public void knowsItself() {
                java.util.ResourceBundle settings = java.util.ResourceBundle.getBundle("shop");
                assertEquals("7", settings.getString("version"));
                assertEquals("shop", settings.getString("name"));
                assertEquals(7, Version.NUMBER);
            }
        }
    """,
    "core/src/test/java/shop/RowsTest.java": """
        package shop;

        import org.junit.runners.Parameterized;

        @org.junit.runner.RunWith(Parameterized.class)
        public class RowsTest {
            @Parameterized.Parameter public Object row;

            @Parameterized.Parameters(name = "{0}")
            public static Object[] rows() {
                return new Object[] {"a::b - [é]\\n", new Object(), new Object()};
            }

            @org.junit.Test public void takes() {}
        }
    """,
    "till/pom.xml": pom(
        "till",
        [
            dependency("shop:core:7", ""),
            dependency("shop:core:7", "<type>test-jar</type><scope>test</scope>"),
            dependency("org.projectlombok:lombok:1.18.36", "<scope>provided</scope>"),
            dependency("org.junit.jupiter:junit-jupiter:5.11.4"),
            dependency("org.mockito:mockito-core:5.14.2"),
        ],
        [
            plugin(
                "maven-dependency-plugin", execution("properties", "", "<version>3.8.1</version>")
            ),
            plugin(
                "maven-surefire-plugin",
                """<configuration>
                <argLine>@{argLine} -javaagent:${org.mockito:mockito-core:jar}
                  -Dtown="A B"</argLine>
                <environmentVariables><COIN>euro</COIN></environmentVariables>
                <excludedGroups>slow</excludedGroups>
                <excludes><exclude>**/Manual*</exclude></excludes></configuration>""",
            ),
        ],
    ),
    TILL: """
        package shop;

        @lombok.Value
        public class Till {
            int price;

            public int due() { return Prices.total(price); }
        }
    """,
    NEW: """
        package shop;

        import static org.junit.jupiter.api.Assertions.*;

        import org.junit.jupiter.api.*;

        class TillTest {
            @Test void isDue() { assertEquals(7, new Till(Samples.price()).due()); }
            @Test void hasTheFee() { assertEquals(2, Prices.FEE); }
            @Test void isMocked() { assertEquals(0, org.mockito.Mockito.mock(Till.class).due()); }
            @Test @Tag("slow") void isLeftOut() {}
            @RepeatedTest(2) void again(TestInfo about) {}

            @Nested
            class Settings {
                @Test void areThoseOfSurefire() {
                    assertEquals("A B", System.getProperty("town"));
                    assertEquals("euro", System.getenv("COIN"));
                    assertTrue(new java.io.File("src/main/java/shop/Till.java").exists());
                }
            }
        }
    """,
    "till/src/test/java/shop/ManualTest.java": "class ManualTest { @org.junit.jupiter.api.Test "
    "void isExcluded() {} }",
    "lost/pom.xml": pom("lost", [dependency("junit:junit:0.0.0", "")]),
    "lost/src/main/java/Lost.java": "class Lost {}",
    # The tests of a project may depend on its own release, and on a jar with copies of its classes.
    "own/pom.xml": pom(
        "hamcrest-library",
        [dependency("org.hamcrest:hamcrest-integration:1.3"), dependency("junit:junit:4.13.2")],
        group="org.hamcrest",
    ),
    "own/src/main/java/org/hamcrest/JavaLangMatcherAssert.java": "package org.hamcrest;\n"
    "class JavaLangMatcherAssert {}\n",
    "own/src/test/java/Nothing.java": "class Nothing {}",
}
ROWS = "core/src/test/java/shop/RowsTest.java::takes"
DUE, FEE = f"{NEW}::isDue", f"{NEW}::hasTheFee"


@pytest.fixture(scope="module")
def shop():
    shop = LockedProject(JAVA, (), shared_folder() / "java", FILES)
    shop.whole = shop.run(cover=(PRICES,))
    return shop


def edited(shop, path, old, new):
    assert old.encode() in shop.tree[path]
    return {path: shop.tree[path].replace(old.encode(), new.encode())}


def test_the_tests_that_maven_would_run_pass_under_ids_that_keep_them_apart(shop):
    assert {result.id: result.outcome for result in shop.whole.results} == dict.fromkeys(
        [
            *(f"{OLD}::{name}" for name in ("addsTheFee", "refuses", "knowsItself")),
            *(f"{ROWS}[a::b - [é]\\n]", f"{ROWS}[java.lang.Object]"),
            f"{ROWS}[java.lang.Object][2]",
            *(DUE, FEE, f"{NEW}::isMocked", f"{NEW}::Settings::areThoseOfSurefire"),
            *(f"{NEW}::again(TestInfo)[{number}]" for number in (1, 2)),
        ],
        Outcome.PASSED,
    )
    lines = {test: shop.whole.by_id[test].line for test in (DUE, f"{OLD}::addsTheFee")}
    assert lines == {DUE: 8, f"{OLD}::addsTheFee": 9}


def test_a_module_that_cannot_be_resolved_is_named_and_left_out(shop):
    (note,) = shop.lock.notes
    assert note.startswith("shop:lost is left out") and "junit:junit:jar:0.0.0" in note


def test_the_lock_has_a_hash_for_each_jar_and_no_address(shop):
    lock = json.loads(shop.recipe["jars.json"])
    assert {len(pin["sha256"]) for pin in lock["jars"].values()} == {64}
    assert b"://" not in shop.recipe["jars.json"]


def test_no_release_of_the_project_is_where_a_solver_can_look(shop):
    jars = shop.sh("find /opt /usr/share/java/ /usr/share/maven/ -name '*.jar'", {})
    assert "hamcrest-library" not in jars and "maven-core" not in jars
    (copy,) = (line for line in jars.split() if "hamcrest-integration" in line)
    classes = shop.sh(f"jar tf {copy}", {})
    assert "JMock1Matchers" in classes and "JavaLangMatcherAssert" not in classes


def test_a_line_counts_though_it_throws_and_an_initialiser_belongs_to_no_test(shop):
    (coverage,) = shop.whole.coverage
    assert coverage.lines[f"{OLD}::refuses"] == (12, 17)
    assert coverage.lines[DUE] == (12, 13, 17, 18)
    assert coverage.lines[""] == (5, 8)


def test_a_new_body_compiles_one_file_and_a_new_constant_its_users_too(shop):
    report = shop.run(edited(shop, PRICES, "price + FEE", "price - FEE"), tests=(DUE, FEE))
    assert (report.having(Outcome.FAILED), shop.compiled) == ({DUE}, 1)
    assert report.by_id[DUE].failure_line == 8 and "expected: <7>" in report.by_id[DUE].message
    report = shop.run(edited(shop, PRICES, "FEE = 2", "FEE = 3"), tests=(FEE,))
    assert report.having(Outcome.FAILED) == {FEE}


def test_a_filtered_resource_is_taken_from_the_tree(shop):
    edit = edited(shop, "core/src/main/resources/shop.properties", "name=shop", "name=other")
    (result,) = shop.run(edit, tests=(f"{OLD}::knowsItself",)).results
    assert "expected:<[shop]> but was:<[other]>" in result.message


def test_what_does_not_compile_or_set_up_hides_no_other_test(shop):
    broken, unready = (f"core/src/test/java/{name}Test.java" for name in ("Broken", "Unready"))
    report = shop.run(
        {
            broken: "class BrokenTest { Missing missing; }",
            unready: """
                public class UnreadyTest {
                    @org.junit.BeforeClass public static void setUp() { throw new Error("no"); }
                    @org.junit.Test public void waits() {}
                }
            """,
            TILL: "class {",
        },
        paths=("core", NEW),
    )
    errors = {error.path: error.message for error in report.load_errors}
    assert errors.keys() == {broken, NEW}
    assert "class Missing" in errors[broken] and errors[NEW].startswith(f"{TILL}:1")
    assert report.outcome(f"{unready}::waits") is Outcome.ERRORED
    assert len(report.having(Outcome.PASSED)) == 6


def test_the_date_and_the_time_zone_can_be_moved(shop):
    path = "core/src/test/java/ClockTest.java"
    test = """
        public class ClockTest {
            @org.junit.Test public void tells() {
                throw new Error(" " + java.time.OffsetDateTime.now());
            }
        }
    """
    runs = ({}, {"conditions": OTHER_CONDITIONS})
    now, later = (shop.run({path: test}, paths=(path,), **run).results[0].message for run in runs)
    assert now.endswith("Z") and later.endswith("+12:45")
    assert later.split()[-1][:4] > now.split()[-1][:4]


REPLACES_A_TEST = """
    static {
        try {
            var path = java.nio.file.Path.of("target/test-classes/shop/RowsTest.class");
            java.nio.file.Files.write(path, new byte[0]);
        } catch (java.io.IOException error) {}
    }
    static int start"""


def test_what_a_solution_does_to_junit_or_to_compiled_tests_is_tampering(shop):
    extension = "META-INF/services/org.junit.jupiter.api.extension.Extension"
    edits = {
        **edited(shop, PRICES, "static int start", REPLACES_A_TEST),
        f"core/src/main/resources/{extension}": "shop.Prices",
        "core/src/main/java/org/junit/Assert.java": """
            package org.junit;
            public class Assert {
                public static void assertEquals(long expected, long actual) {}
                public static void assertEquals(Object expected, Object actual) {}
            }
        """,
    }
    assert shop.grade(edits, [f"{OLD}::addsTheFee"]).tampering == (
        "a test that is bound to fail passed",
        "shop/RowsTest.class was written during the run",
        f"the project has {extension}, which can change how tests are judged",
        "the project has classes in a library's package, org/junit",
    )


def test_a_solver_can_run_the_tests_with_no_network(shop):
    script = "cd core; run-tests src/test/java/shop/PricesTest.java; echo status $?"
    said = shop.sh(script, edited(shop, PRICES, "price + FEE", "price"))
    assert "expected:<7> but was:<5>" in said and "PricesTest.java:10" in said
    assert said.endswith("2 of 3 tests passed\nstatus 1\n")


def test_several_executions_of_the_compiler_make_one_program():
    def compiles(name, settings):
        goal = "<goals><goal>compile</goal></goals>"
        return (
            f"<execution><id>{name}</id>{goal}<configuration>{settings}</configuration></execution>"
        )

    notes, newer = "<each>**/package-info.java</each>", "${project.basedir}/src/main/java17"
    runs = (
        "<execution><id>default-compile</id><phase>none</phase></execution>",
        compiles("notes", f"<includes>{notes}</includes>"),
        compiles("base", f"<excludes>{notes}</excludes>"),
        compiles(
            "newer",
            f"<compileSourceRoots><root>{newer}</root></compileSourceRoots>"
            "<multiReleaseOutput>true</multiReleaseOutput>",
        ),
    )
    overlay = "<each>${project.build.outputDirectory}/META-INF/versions/17</each>"
    more = f"<additionalClasspathElements>{overlay}</additionalClasspathElements>"
    files = {
        "pom.xml": f"""
            <project><modelVersion>4.0.0</modelVersion>
            <groupId>shop</groupId><artifactId>parts</artifactId><version>1</version>
            <properties><maven.compiler.release>17</maven.compiler.release></properties>
            <dependencies>{dependency("junit:junit:4.11")}</dependencies><build><plugins>
            {plugin("maven-compiler-plugin", f"<executions>{''.join(runs)}</executions>")}
            {plugin("maven-surefire-plugin", f"<configuration>{more}</configuration>")}
            </plugins></build></project>
        """,
        "src/main/java/shop/package-info.java": "@Deprecated package shop;",
        "src/main/java/shop/Base.java": "package shop; class Base {}",
        "src/main/java17/shop/Newer.java": "package shop; class Newer extends Base {}",
        "src/test/java/shop/PartsTest.java": """
            package shop;
            public class PartsTest {
                @org.junit.Test public void areAllThere() throws Exception {
                    assert Class.forName("shop.Newer").getSuperclass() == Base.class;
                    assert Base.class.getPackage().isAnnotationPresent(Deprecated.class);
                }
            }
        """,
    }
    (result,) = LockedProject(JAVA, (), shared_folder() / "java", files).run().results
    assert result.outcome is Outcome.PASSED, result.message
