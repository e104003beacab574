from stress_stack.backends.javascript.syntax import syntax
from support.edited_tests import EditingConformance


class TestJavaScript(EditingConformance):
    syntax = syntax()
    path = "sums.test.js"
    text = """
        import { describe, expect, test } from "vitest";

        const helper = () => 301;

        test("FIRST", () => {
          expect(f(1)).toBe(101);
          expect(f(2)).toBe(102);
          expect(f(3)).toBe(103);
        });

        describe("rows", () => {
          const cases = [
            { given: 1, wanted: 201 },
            { given: 2, wanted: 202 },
            { given: 3, wanted: 203 },
          ];
          for (const each of cases) {
            test(each.given + "SECOND", () => {
              expect(f(each.given)).toBe(each.wanted);
            });
          }
        });

        test("THIRD", () => {
          expect(f(helper())).toBeTruthy();
        });
    """
    rules = """
        function kind(n) {
          if (small(n)) return 1;
          if (large(n)) {
            return 2;
          }
          return 0;
        }
    """
    fix = """
        export function name(parts) {
          if (parts.length > 12 || /[ _]/.test(parts[0])) {
            throw new RangeError("too many parts");
          }
          return parts.join("-");
        }
    """

    def test_no_group_is_left_empty(self):
        assert b"describe(" not in self.without([self.at("SECOND")])
