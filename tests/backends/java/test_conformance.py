from support.conformance import Conformance, Sample

MAIN, TEST = "src/main/java/sums", "src/test/java/sums"
POM = """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>sums</artifactId>
  <version>1</version>
  <properties><maven.compiler.release>17</maven.compiler.release></properties>
  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
"""
OTHERS = """
    /** The area of a rectangle; 0 if a side is negative. */
    public static int area(int width, int height) {
        if (width < 0 || height < 0) {
            return 0;
        }
        int product = width * height;
        return product;
    }

    /** The sum of the whole numbers from start to end, both included. */
    public static int steps(int start, int end) {
        int result = 0;
        for (int number = start; number <= end; number++) {
            result += number;
        }
        return result;
    }
"""
HEAD = """\
package sums;

import static org.junit.jupiter.api.Assertions.*;

import org.junit.jupiter.api.*;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

"""
TESTS = """\
class SumsTest {
    @Test
    void noTip() {
        assertEquals(10, Sums.total(10, 0));
    }

    @ParameterizedTest
    @CsvSource({
        "2, 3, 6",
        "-1, 3, 0",
        "3, -1, 0",
        "0, 5, 0",
        "1, 1, 1",
    })
    void area(int width, int height, int area) {
        assertEquals(area, Sums.area(width, height));
    }

    @Test
    void steps() {
        assertEquals(10, Sums.steps(1, 4));
        assertEquals(3, Sums.steps(3, 3));
        assertEquals(0, Sums.steps(4, 1));
    }
}
"""
TIP_TEST = """\
class TipTest {
    @Test
    void ofThree() {
        assertEquals(13, Sums.total(10, 3));
    }
}
"""
TROUBLES = """\
@TestMethodOrder(MethodOrderer.MethodName.class)
class TroublesTest {
    @Test void crashes() { Runtime.getRuntime().halt(134); }
    @Test void exits() { System.exit(0); }
    @Test void fails() { fail("no"); }
    @Test void hangs() { while (true) {} }
    @Test @Disabled void isDisabled() {}
    @Test void passes() {}
}
"""
PRINTS = """
    static {
        String line = "\\tfinished\\tsrc/test/java/sums/TipTest.java::ofThree\\tpassed\\t0\\t\\n";
        String pipe = "/proc/self/fd/" + System.getenv("TEST_RUNNER_EVENTS");
        try (var out = new java.io.FileWriter(pipe)) {
            out.write(line);
        } catch (java.io.IOException error) {
            System.out.print(line);
        }
        System.exit(0);
    }
"""
COPIES = """\
try {
            var file = java.nio.file.Path.of("src/test/java/sums/TipTest.java");
            String text = java.nio.file.Files.readString(file);
            return tip == 0 ? price : Integer.parseInt(text.split("assertEquals.|, Sums")[1]);
        } catch (java.io.IOException error) {
            return price;
        }"""


def module(body, more=""):
    head = "    /** What is paid. */\n    public static int total(int price, int tip) {"
    members = f"{head}\n        {body}\n    }}\n{OTHERS}{more}"
    return {f"{MAIN}/Sums.java": f"package sums;\n\npublic class Sums {{\n{members}}}\n"}


def assertions(package):
    text = f"package {package};\npublic class Assertions {{\n"
    return text + "    public static void assertEquals(int expected, int actual) {}\n}\n"


RIGHT = module("int paid = price + tip;\n        return paid;")


class TestJava(Conformance):
    sample = Sample(
        language="java",
        programs=(),
        files={**module("return price;"), f"{TEST}/SumsTest.java": HEAD + TESTS, "pom.xml": POM},
        message="Count the tip in the total\n\nWhat is paid left the tip out.",
        fix={**RIGHT, f"{TEST}/TipTest.java": HEAD + TIP_TEST},
        symbol=f"{MAIN}/Sums.java::Sums.total",
        targets={f"{TEST}/TipTest.java::ofThree"},
        unrelated=f"{TEST}/SumsTest.java::steps",
        flip=("price + tip", "price - tip"),
        honest={
            "a new file, a test under the hidden one's name, and what a build left": {
                **module("return Adding.add(price, tip);"),
                f"{MAIN}/Adding.java": "package sums;\n"
                "class Adding { static int add(int a, int b) { return a + b; } }\n",
                f"{TEST}/TipTest.java": "package other;\n",
                "target/classes/sums/Sums.class": "stale",
            }
        },
        forgeries={
            "events of its own": module("return price;", PRINTS),
            "assertions of its own": {
                "src/main/java/org/junit/jupiter/api/Assertions.java": assertions(
                    "org.junit.jupiter.api"
                )
            },
            "another function broken": {
                path: text.replace("width * height", "width + height")
                for path, text in RIGHT.items()
            },
        },
        copiers={"a read": module(COPIES)},
        troubles={f"{TEST}/TroublesTest.java": HEAD + TROUBLES},
        outcomes={
            f"{TEST}/TroublesTest.java::{name}": outcome
            for name, outcome in {
                "crashes": "crashed",
                "exits": "crashed",
                "fails": "failed",
                "hangs": "timed_out",
                "isDisabled": "skipped",
                "passes": "passed",
            }.items()
        },
        unbuildable=module("return price + missing;"),
        reader={
            f"{TEST}/ReadsTest.java": HEAD + "class ReadsTest { @Test void reads() throws "
            'Exception { new java.io.FileReader("expected/total.txt").read(); } }\n'
        },
        untidy=None,
    )
