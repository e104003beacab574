"""Cutting, mutating and scaffolding Java, with javac as the judge."""

import subprocess

from stress_stack.backends.java.runner.outline import Outline
from stress_stack.backends.java.syntax import syntax
from stress_stack.backends.java.toolchain import JavaToolchain
from stress_stack.domain.files import Layout
from stress_stack.domain.symbols import SymbolKind
from support.dialects import Commit

SYNTAX = syntax()
CART = b"""\
import java.util.ArrayList;
import java.util.List;

class Cart extends Exception {
    private final int limit;

    Cart(String name, int limit) {
        super(name);
        this.limit = limit;
    }

    /** Score rates a word. */
    public long score(String word, long bonus) throws java.io.IOException {
        long total = bonus;
        List<Character> seen = new ArrayList<>();
        for (char letter : word.toCharArray()) {
            if (letter == ' ' || total > limit) continue;
            seen.add(letter);
            switch (letter) {
                case 'a': total += 2; break;
                default: total += Math.max(weigh(letter), seen.size());
            }
        }
        seen.forEach(each -> { if (each == '{') throw new IllegalStateException("no " + each); });
        return total;
    }

    private static char weigh(char letter) { return letter; }

    boolean isEmpty() { return limit == 0; }

    record Line(int count) {
        Line { if (count < 1) throw new IllegalArgumentException(); }
    }
}
"""
COMMIT = Commit(
    SYNTAX,
    """
== shop/Cart.java
 package shop;

+import java.util.List;
+import java.util.Set;
+
 public class Cart {
+    public static final String NAME = "secret";
+    private final Set<String> secret = null;
+
     public enum Size {
-        SMALL
+        SMALL,
+        LARGE
     }

     public int total() {
         return 1;
     }
+
+    /** With a rebate. */
+    public int total(List<Rebate> rebates) {
+        return secret.size();
+    }
 }
== shop/Rebate.java
+package shop;
+
+public class Rebate extends Exception implements Comparable<Rebate> {
+    private final int secret;
+
+    public Rebate(String why) {
+        super(why);
+        secret = 1;
+    }
+
+    @Override
+    public int compareTo(Rebate other) {
+        return secret;
+    }
+}
== checks/CartTest.java
+import shop.*;
+
+class CartTest {
+    void total() {
+        new Cart().total(java.util.List.of(new Rebate(Cart.NAME + Cart.Size.LARGE)));
+    }
+}
""",
    "",
    ("Cart.total#List_Rebate_rebates", "Rebate.Rebate", "Rebate.compareTo"),
)


def complaints(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    javac = dict(JavaToolchain(17, None).find_on_host().programs)["javac"]
    command = [javac, "-J-XX:TieredStopAtLevel=1", "-d", folder / "classes", *files]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_every_cut_trivial_body_mutant_and_paraphrase_compiles(tmp_path):
    functions = [s for s in SYNTAX.outline("Cart.java", CART) if s.kind is not SymbolKind.CLASS]
    assert [(each.name, each.public) for each in functions] == [
        *(("Cart.Cart", True), ("Cart.score", True), ("Cart.weigh", False)),
        *(("Cart.isEmpty", True), ("Cart.Line.Line", True)),
    ]
    cuts = [SYNTAX.cut(CART, each) for each in functions]
    assert b"total" not in cuts[1] and b"import" not in cuts[1]
    trivial = SYNTAX.trivial_bodies(CART, functions)
    mutants = SYNTAX.mutants("Cart.java", CART, range(99))
    told = " ".join(each.description for each in mutants)
    assert all(kind in told for kind in ("`>` became `>=`", "`max` became `min`", "was dropped"))
    choices = [each.variation for each in SYNTAX.choices("Cart.java", CART, range(99))]
    assert "`IllegalStateException` became `RuntimeException`" in {c.description for c in choices}
    other = SYNTAX.paraphrase({}, {"Cart.java": CART}, ["Cart.java"])["Cart.java"]
    assert len(trivial) == 3 and b"total2" in other
    versions = [*cuts, *trivial.values(), other, *(m.apply(CART) for m in (*mutants, *choices))]
    files = {f"v{n}/Cart.java": b"package v%d; " % n + text for n, text in enumerate(versions)}
    assert complaints(tmp_path, files) == ""


def test_a_commit_s_tests_compile_with_a_scaffold_that_has_none_of_its_work(tmp_path):
    before, after, test = COMMIT.files("-"), COMMIT.files("+"), "checks/CartTest.java"
    scaffold = SYNTAX.scaffold(before, after, Layout((".java",), test_files=(test,)), [test])
    assert complaints(tmp_path, {**before, **scaffold.edits, test: after[test]}) == ""
    assert b"secret" not in b"".join(scaffold.edits.values())
    assert tuple(symbol.name for symbol in scaffold.symbols) == COMMIT.stubs


def test_only_what_other_files_can_depend_on_is_in_a_file_s_interface(tmp_path):
    def interface(old, new):
        (tmp_path / "Cart.java").write_bytes(CART.replace(old, new))
        return Outline(tmp_path / "Cart.java").interface

    plain = interface(b"", b"")
    for old, new in ((b"+= 2", b"-= 2"), (b"rates", b"}"), (b'"no "', b'"}"')):
        assert interface(old, new) == plain
    for old, new in ((b"boolean is", b"Object is"), (b"Line {", b"int size() {} Line {")):
        assert interface(old, new) != plain
