import pytest

CLAMPS = [
    b"def f(x, low, high):\n    if x < low:\n        return low\n"
    b"    if x > high:\n        return high\n    return x\n",
    b"def f(x, low, high):\n    return max(low, min(x, high))\n",
    b"def f(x, low, high):\n    return min(high, max(low, x))\n",
]


def of(syntax, source):
    return syntax.mutants("m.py", source, range(1, 99))


def surviving_share(syntax, load, source, cases):
    def survives(mutant):
        f = load(mutant.apply(source))["f"]
        try:
            return all(f(x, 0, 10) == expected for x, expected in cases)
        except TypeError:
            return False

    mutants = of(syntax, source)
    return sum(map(survives, mutants)) / len(mutants)


@pytest.mark.parametrize("source", CLAMPS)
def test_a_clamp_tested_only_in_mid_range_has_mostly_survivors(syntax, load, source):
    assert surviving_share(syntax, load, source, [(5, 5)]) > 0.5


@pytest.mark.parametrize("source", CLAMPS)
def test_a_well_tested_clamp_has_none(syntax, load, source):
    assert surviving_share(syntax, load, source, [(5, 5), (-3, 0), (12, 10)]) == 0


@pytest.mark.parametrize(
    ("code", "mutated"),
    [
        ("return a < b", "return a <= b"),
        ("return a not in b", "return a in b"),
        ("return a + b", "return a - b"),
        ("return a and b", "return a or b"),
        ("return not a", "return a"),
        ("return-a", "return a"),
        ("return a[0]", "return a[1]"),
        ("return a['k']", "return a['XXk']"),
        ("return any(a)", "return all(a)"),
        ("return g(a, b)", "return g(b, a)"),
        ("return g(a, key=b)", "return g(a, )"),
        ("return a.startswith(b)", "return a.endswith(b)"),
        ("return[a]", "return None"),
        ("return a if b else 0", "return a if not (b) else 0"),
        ("return [c for c in a if(c)]", "return [c for c in a if True]"),
        ("a.add(b)", "pass"),
        ("a.size = b", "pass"),
        ("raise ValueError(a)", "pass"),
        ("a += b", "a -= b"),
        ("for c in a:\n  break", "for c in a:\n  continue"),
        ("try: g()\n except KeyError: pass", "try: g()\n except (): pass"),
    ],
)
def test_kinds_of_fault(syntax, code, mutated):
    source = f"def f(a, b):\n {code}\n".encode()
    results = [mutant.apply(source) for mutant in of(syntax, source)]
    assert f"def f(a, b):\n {mutated}\n".encode() in results
    assert len(set(results) - {source}) == len(results)
    for result in results:
        compile(result, "m.py", "exec")


def test_nothing_that_a_fair_test_could_not_notice(syntax):
    source = b'''\
"""1 + 1"""
import sys
__all__ = ["f"]
T = TypeVar("T")
if TYPE_CHECKING:
    X = 1
if sys.version_info < (3, 9):
    Y = 2

def f(a: Literal[1], timeout=5) -> Literal["x"]:
    assert a > 0
    logger.info("a", a + 1)
    if a > 3:
        warnings.warn("old", stacklevel=2)
    message = "bad " + a
    raise NotImplementedError("no" + message)

class C:
    def __repr__(self):
        return "C" + self.name

if __name__ == "__main__":
    f(1)
'''
    assert of(syntax, source) == ()


def test_a_raise_is_dropped_but_its_wording_is_left(syntax):
    (mutant,) = of(syntax, b"def f(a):\n    raise ValueError('no' + a)\n")
    assert mutant.description == "`raise ValueError('no' + a)` was dropped"


def test_only_the_given_lines_are_mutated(syntax):
    source = b"def f(a):\n    a.x(1)\n    return (\n        a < 2\n    )\n"
    found = syntax.mutants("m.py", source, {4})
    assert {mutant.line for mutant in found} == {4}
    assert "`<` became `<=`" in [mutant.description for mutant in found]


def test_latin_1_stays_latin_1(syntax):
    source = b"# coding: latin-1\ndef f(a):\n    return g('\xe9', a + 1)\n"
    results = [mutant.apply(source) for mutant in of(syntax, source)]
    assert results
    assert not any(b"\xc3" in result for result in results)


def test_no_mutant_leaves_the_file_as_it_was(syntax):
    source = b"def f(a):\n    if False:\n        return a\n"
    assert all(each.apply(source) != source for each in syntax.mutants("a.py", source, [2]))
