"""Where calls can't be recorded, a test's other values count only if they may reach the fix."""

from support.sandboxes import require
from support.scenario import Scenario

TILL = """
    package till

    type Till struct {
        Lines []string
    }

    // greet starts a receipt.
    func (t *Till) greet() {
        t.Lines = nil
        t.Lines = append(t.Lines, "Welcome")
        t.Lines = append(t.Lines, "-------")
    }

    // Fee is what a sale costs, with its packing.
    func Fee(price int) int {
        packing := price + price
        total := price + packing
        return total
    }

    // Tip is what a sale earns its seller.
    func Tip(price int) int {
        share := price + 1
        tip := share + share
        return tip
    }

    func Sell(price int) (int, int) {
        till := Till{}
        till.greet()
        return len(till.Lines), Fee(price) + Tip(price)
    }
"""
SALE = """
func TestSale{0}(t *testing.T) {{
    if lines, fee := Sell({0}); lines != 2 || fee != {1} {{
        t.Fatal(lines, fee)
    }}
}}
"""
FEE = """
func TestFee{0}(t *testing.T) {{
    if fee := Fee({0}); fee != {1} {{
        t.Fatalf("got %d, want {1}", fee)
    }}
}}
"""


def test_tests_that_run_a_function_in_passing_do_not_make_it_proof_against_a_table(tmp_path):
    require("bwrap", "go")
    tests = [SALE.format(n, n * 5 + 2) for n in range(100, 145)]
    tests += [FEE.format(n, n * 3) for n in range(10, 17)]
    tests += [FEE.replace("Fee", "Tip").format(n, n * 2 + 2) for n in (20, 21)]
    # With the conformance sample's go.mod it shares that environment, which is slow to compile.
    files = {"go.mod": "module example.com/sums\n\ngo 1.20\n", "till.go": TILL}
    files["till_test.go"] = 'package till\n\nimport "testing"\n' + "".join(tests)
    scenario = Scenario(tmp_path)
    scenario.commit("start", "Start", files)
    scenario.run(mine={"sources": ["excision"]}, validate={"mutants": 0, "repeats": 1})
    assert "hard-coding" in scenario.disposition("excision-till-till-greet")["reason"]
    assert "hard-coding" in scenario.disposition("excision-till-tip")["reason"]
    assert scenario.task("fee").record["hard_codable"] is False
