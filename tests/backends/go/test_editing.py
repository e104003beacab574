from stress_stack.backends.go.syntax import syntax
from support.edited_tests import EditingConformance


class TestGo(EditingConformance):
    syntax = syntax()
    path = "sums_test.go"
    text = """
        package sums

        import (
            "strings"
            "testing"
        )

        func helper() string { return strings.Repeat("a", 301) }

        func TestFIRST(t *testing.T) {
            if f(1) != 101 {
                t.Fatal("one")
            }
            got := f(2)
            if got != 102 {
                t.Errorf("got %d", got)
            }
            check(t, f(3), 103)
        }

        func TestSECOND(t *testing.T) {
            tests := []struct{ given, want int }{
                {1, 201},
                {2, 202},
                {3, 203},
            }
            for _, each := range tests {
                t.Run("row", func(t *testing.T) { check(t, f(each.given), each.want) })
            }
        }

        // TestOther needs the helper.
        func TestTHIRD(t *testing.T) {
            check(t, g(helper()), 1)
        }
    """
    rules = """
        package sums

        func Kind(n int) int {
            if small(n) {
                return 1
            }
            if large(n) {
                return 2
            }
            return 0
        }
    """
    fix = """
        package sums

        func Name(parts []string) (string, error) {
            if len(parts) > 12 {
                return "", errors.New("too many parts")
            }
            return strings.Join(parts, "-"), nil
        }
    """

    def test_nothing_is_left_unused(self):
        left = self.without([self.at("THIRD")], [self.at("FIRST").parts[1]])
        assert b'"strings"' not in left and b"got :=" not in left
