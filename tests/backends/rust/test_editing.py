from stress_stack.backends.rust.syntax import syntax
from support.edited_tests import EditingConformance


class TestRust(EditingConformance):
    syntax = syntax()
    path = "src/lib.rs"
    text = """
        pub fn f(n: u32) -> u32 { n }

        #[cfg(test)]
        mod tests {
            use super::*;

            fn helper() -> u32 { 301 }

            #[test]
            fn FIRST() {
                assert_eq!(f(1), 101);
                assert_eq!(f(2), 102);
                assert_eq!(f(3), 103);
            }

            #[test]
            fn SECOND() {
                let cases = [
                    (1, 201),
                    (2, 202),
                    (3, 203),
                ];
                for (given, wanted) in cases {
                    assert_eq!(f(given), wanted);
                }
            }

            #[test]
            #[should_panic]
            fn THIRD() {
                assert!(f(helper()) > 0);
            }
        }
    """
    rules = """
        fn kind(n: u8) -> u8 {
            if small(n) {
                return 1;
            }
            if large(n) {
                return 2;
            }
            0
        }
    """
    fix = """
        pub fn name(parts: &[&str]) -> Result<String, &'static str> {
            if parts.len() > 12 {
                return Err("too many parts");
            }
            Ok(parts.join("-"))
        }
    """

    def test_the_code_beside_the_tests_stays(self):
        left = self.without([self.at(word) for word in ("FIRST", "SECOND", "THIRD")])
        assert b"pub fn f(" in left and b"#[should_panic]" not in left
