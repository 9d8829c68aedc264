# The source of this file goes into the C++ templates, since GRC may be unable to import clradio.
# A template's `translations` can't do this: they skip the callbacks, and would alter users' text.

import ast
from typing import Any

ELEMENTS = {"ints": "int", "reals": "float", "doubles": "double", "complexes": "gr_complex"}
ROWS = {"real_rows": "reals", "complex_rows": "complexes"}
SCOPES = {"waveform": "gr::analog::", "window": "gr::fft::window::", "tag_policy": "gr::block::"}
SCOPES |= {"detector": "gr::digital::", "interpolator": "gr::digital::", "coding": "gr::digital::"}
ARITHMETIC = (ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Load)
OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.UAdd, ast.USub)


def cpp(field: Any, form: str) -> str:
    """Variables and plain arithmetic stay live. Anything else is evaluated once, by Python."""
    code = str(field).strip()
    if form in SCOPES:
        return SCOPES[form] + code.partition(".")[2]
    if form in ("constellation", "decisions"):
        value = field()
        return literal(value.points() if hasattr(value, "points") else value or [], "complexes")
    if code.isidentifier() and code not in ("True", "False", "None") and form not in ROWS:
        if form in ELEMENTS:
            return f"std::vector<{ELEMENTS[form]}>({code}.begin(), {code}.end())"
        return code
    if form in ("int", "real", "complex") and isinstance(field(), (int, float)):
        return arithmetic(code) or literal(field(), form)
    return literal(field(), form)


def arithmetic(code: str) -> str:
    try:
        tree = ast.parse(code, mode="eval").body
    except SyntaxError:
        return ""
    nodes = list(ast.walk(tree))
    plain = all(isinstance(node, ARITHMETIC + OPERATORS) for node in nodes)
    if plain and any(isinstance(node, ast.Name) for node in nodes):
        # C++ would drop the fraction of a quotient of integers.
        return ast.unparse(tree).replace("/", "* 1.0 /")
    return ""


def literal(value: Any, form: str) -> str:
    if form in ROWS:
        rows = ", ".join(literal(row, ROWS[form]) for row in value)
        return f"std::vector<std::vector<{ELEMENTS[ROWS[form]]}>>{{{rows}}}"
    if form in ELEMENTS:
        element = {"ints": "int", "complexes": "complex"}.get(form, "real")
        return f"std::vector<{ELEMENTS[form]}>{{{', '.join(literal(x, element) for x in value)}}}"
    if form == "flag":
        return "true" if value else "false"
    if form == "int":
        return str(int(value))
    if form == "real":
        return repr(float(value))
    if form == "complex":
        return f"gr_complex({complex(value).real!r}, {complex(value).imag!r})"
    plain = b" _,.:;*/+-=()[]{}"
    text = "".join(
        chr(byte) if bytes([byte]).isalnum() or byte in plain else "\\" + format(byte, "03o")
        for byte in value.encode()
    )
    # GRC rewrites gr.sizeof_, True and False wherever they stand.
    for word in ("gr.", "True", "False"):
        text = text.replace(word, word[:-1] + "\\" + format(ord(word[-1]), "03o"))
    return '"' + text + '"'
