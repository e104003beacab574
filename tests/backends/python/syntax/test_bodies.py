import asyncio

import pytest


def cut(syntax, source, name="f"):
    (symbol,) = (each for each in syntax.outline("m.py", source) if each.name == name)
    return syntax.cut(source, symbol)


def test_cut_keeps_the_signature_and_documentation_and_no_comment(syntax):
    source = b'''\
def f(a):  # noqa
    # secret
    """Doc."""  # secret
    # secret
    b = a
# secret
    return b  # secret
#    return secret

    # secret

# About g.
def g(): pass
'''
    assert cut(syntax, source) == (
        b'def f(a):  # noqa\n    """Doc."""\n    raise NotImplementedError\n'
        b"\n# About g.\ndef g(): pass\n"
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b"def f(): return 1  # one\n", b"def f(): @\n"),
        (b"def f(): 'Doc.'; return 1", b"def f(): 'Doc.'; @"),
        (b"def f():\n  'Doc.'; return 1\n", b"def f():\n  'Doc.'\n  @\n"),
        (b"def f():\n  'Doc.'\n", b"def f():\n  'Doc.'\n  @\n"),
        (b"def f():\r\n\treturn 1\r\nx = 1\r\n", b"def f():\r\n\t@\r\nx = 1\r\n"),
        (b"\xef\xbb\xbfdef f():\n return 1\n\f\n", b"\xef\xbb\xbfdef f():\n @\n\f\n"),
        (b"#coding:latin-1\ndef f():\n '\xe9'\n 1", b"#coding:latin-1\ndef f():\n '\xe9'\n @"),
    ],
)
def test_cut_leaves_every_other_byte(syntax, load, source, expected):
    result = cut(syntax, source)
    assert result == expected.replace(b"@", b"raise NotImplementedError")
    with pytest.raises(NotImplementedError):
        load(result)["f"]()


def test_a_cut_generator_fails_when_used_and_not_on_import(syntax, load):
    names = load(cut(syntax, b"def f():\n    yield 1\nIDS = f()\n"))
    with pytest.raises(NotImplementedError):
        next(names["IDS"])


def test_a_cut_asynchronous_context_manager_fails_when_entered(syntax, load):
    source = b"import contextlib\n@contextlib.asynccontextmanager\nasync def f(): yield 1\n"
    with pytest.raises(NotImplementedError):
        asyncio.run(load(cut(syntax, source))["f"]().__aenter__())


def test_to_cut_a_class_is_to_cut_its_methods(syntax):
    result = cut(syntax, b"class C:\n x = 1\n def a(s): return 1\n def b(s): return 2\n", "C")
    assert result.count(b"raise NotImplementedError") == 2
    assert b"x = 1" in result


def test_trivial_bodies_return_each_constant_and_each_parameter(syntax, load):
    source = (
        b"def f(a, b):\n    return a + b\nclass C:\n    def m(self, *, c):\n        return -c\n"
    )
    symbols = [each for each in syntax.outline("m.py", source) if each.name != "C"]
    results = {}
    for description, variant in syntax.trivial_bodies(source, symbols).items():
        names = load(variant)
        results[description] = names["f"](5, 6), names["C"].m("it", c=7)
    assert results == {
        "return None": (None, None),
        "return True": (True, True),
        "return False": (False, False),
        "return 0": (0, 0),
        'return ""': ("", ""),
        "return []": ([], []),
        "return {}": ({}, {}),
        "return self": (None, "it"),
        "return a or c": (5, 7),
        "return b": (6, None),
    }


@pytest.mark.parametrize(
    ("body", "absent"), [("pass", "None"), ("return ''", '""'), ("'Doc.'; return (a)", "a")]
)
def test_a_body_is_not_its_own_trivial_variant(syntax, body, absent):
    source = f"def f(a): {body}".encode()
    variants = syntax.trivial_bodies(source, syntax.outline("m.py", source))
    assert len(variants) == 7
    assert f"return {absent}" not in variants


def test_no_symbols_have_no_trivial_bodies(syntax):
    assert syntax.trivial_bodies(b"x = 1\n", []) == {}
