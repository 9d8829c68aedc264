"""Users' expressions give what NumPy gives in float64, on both engines."""

import re
from types import SimpleNamespace

import clradio
import numpy as np
import pytest
from support import assert_close, command, noise

OF_ANY = (
    "abs angle conj cos cosh exp exp2 imag log log10 log2 negative real reciprocal rint sin "
    "sinh sqrt square tan tanh"
)
OF_REALS = (
    "arccos arccosh arcsin arcsinh arctan arctanh cbrt ceil deg2rad expm1 fabs floor log1p "
    "rad2deg sign sinc trunc"
)
TESTS = "isfinite isinf isnan logical_not signbit"
OF_TWO = "add divide multiply power subtract"
OF_TWO_REALS = (
    "arctan2 copysign floor_divide fmax fmin fmod heaviside hypot maximum minimum remainder"
)
COMPARISONS = (
    "equal greater greater_equal less less_equal logical_and logical_or logical_xor not_equal"
)
OF_INTEGERS = (
    "add bitwise_and bitwise_or bitwise_xor floor_divide left_shift maximum minimum "
    "multiply remainder right_shift subtract"
)


def wide(x):
    return x.astype(np.result_type(x, float)) if x.dtype.kind in "fc" else x


def run(function, device, *inputs, **options):
    """The outputs of a function's block, and NumPy's."""
    with np.errstate(all="ignore"):
        expected = function(*map(wide, inputs))
    return clradio.Chain([clradio.block(function)(**options)], device)(*inputs), expected


def each_of(names, device, *inputs):
    """A block has at most eight outputs."""
    names = names.split()
    for some in (names[n : n + 8] for n in range(0, len(names), 8)):
        functions = [getattr(np, name) for name in some]
        one = lambda x, all=tuple(functions): (*(f(x) for f in all), x)[: max(len(all), 2)]  # noqa: E731
        two = lambda x, y, all=tuple(functions): (*(f(x, y) for f in all), x)[: max(len(all), 2)]  # noqa: E731
        yield from zip(some, *run(one if len(inputs) == 1 else two, device, *inputs))


def assert_each_close(name, got, expected):
    with np.errstate(all="ignore"):
        expected = expected.astype(got.dtype)
    np.testing.assert_allclose(got, expected, 1e-5, 1e-37, err_msg=name)


def test_each_function_of_real_samples(device):
    special = [0, -0.0, 1, -1, 0.5, 2, -2, 3, 1e-12, -1e-12, 1e9, np.inf, -np.inf, np.nan]
    x = np.concatenate([special, 3 * noise(700, np.float32)], dtype=np.float32)
    for name, got, expected in each_of(f"{OF_ANY} {OF_REALS} {TESTS}", device, x):
        # The rounding of pi times x moves the zeros of sinc.
        if name == "sinc":
            assert_close(got[14:], expected[14:])
        else:
            assert_each_close(name, got, expected)


def test_each_function_of_two_real_samples(device):
    special = np.float32([0, 1, -1, 0.5, 2, -2, 3, 6, 49, 0.1, np.nan])
    x, y = (
        np.append(it.ravel(), 3 * noise(700, np.float32, n))
        for n, it in enumerate(np.meshgrid(special, special))
    )
    for name, got, expected in each_of(f"{OF_TWO} {OF_TWO_REALS} {COMPARISONS}", device, x, y):
        assert_each_close(name, got, expected)


def test_each_function_of_complex_samples(device):
    x, y = (
        np.append(noise(700, seed=n), np.complex64([-1, 1j, -1j, 2, -3 + 1e-9j])) for n in range(2)
    )
    for name, got, expected in [
        *each_of(f"{OF_ANY} isnan isfinite", device, x),
        *each_of(f"{OF_TWO} equal", device, x, y),
    ]:
        assert np.iscomplexobj(got) == np.iscomplexobj(expected), name
        np.testing.assert_allclose(got, expected.astype(got.dtype), 1e-5, 1e-6, err_msg=name)


@pytest.mark.parametrize("types", ["u1 u1", "i1 i1", "i2 i2", "i4 i4", "u1 i1", "i2 i4"])
def test_integers_wrap_and_widen_as_in_numpy(device, types):
    edges = [
        np.array([np.iinfo(it).min, np.iinfo(it).max, -1, 0, 1, 3, 7, 31, 40]).astype(it)
        for it in types.split()
    ]
    x, y = (
        np.append(it.ravel(), noise(600, it.dtype, n)) for n, it in enumerate(np.meshgrid(*edges))
    )
    results = [
        *each_of(f"{OF_INTEGERS} {COMPARISONS}", device, x, y),
        *each_of("abs negative sign square", device, x),
    ]
    for name, got, expected in results:
        assert got.dtype == (np.uint8 if expected.dtype == bool else expected.dtype), name
        np.testing.assert_array_equal(got, expected, name)


def test_integers_floats_and_flags_convert(device):
    def convert(x, bits, shift=2):
        whole = np.rint(x * 100).astype(np.int16)
        return (
            whole,
            whole >> shift,
            (x > 0) ^ (bits > 9),
            bits / 4 - x,
            np.where(x > 0, 1, -1),
            (bits + 1) & ((1 << shift) - 1),
            2 * (x > 0) | (bits & 1),
            x.astype(int),
        )

    x, bits = np.float32(np.arange(-400, 400) / 8), noise(800, np.uint8)
    for got, expected in zip(*run(convert, device, x, bits)):
        np.testing.assert_array_equal(got, expected)


def test_bytes_are_inverted_as_flags_or_as_integers_only_by_an_annotation(device):
    def invert(flags: bool, bits: np.uint8, wide: np.uint16, signed, real: np.float64):
        return ~flags, ~bits, ~wide, ~signed, real * 2

    inputs = [[True, False], *(np.array([200, 1], it) for it in ("u1", "u2", "i2", "u1"))]
    got = clradio.Chain([clradio.block(invert)()], device)(*inputs)
    assert np.array(got).tolist() == [[0, 1], [55, 254], [65335, 65534], [-201, -2], [400, 2]]
    with pytest.raises(ValueError, match="annotate the input as bool or np.uint8"):
        clradio.Chain([clradio.Formula("~(x & x1)", inputs=2)], device)(inputs[0], inputs[0])


def test_constants_beyond_the_range_of_the_samples(device):
    def scaled(x, bits=32):
        return (
            x / (1 << (bits - 1)),
            x * (1 << 40),
            x / (abs(x) + 1e-50),
            np.float_power(x.astype(np.int16), 4),
            np.interp(x, [1, 2, 500], [0, 3, 1]),
            np.minimum(x, np.inf),
        )

    for got, expected in zip(*run(scaled, device, np.float32([0, 1.5, 300, -7, 900]))):
        np.testing.assert_allclose(got, expected, 1e-6)


def random_expression(rng, depth, is_complex):
    """Its parts stay near 1 and are continuous, so float32 can follow float64."""
    if depth == 0:
        leaves = (
            ["z", "z", "w", "k", "(0.5-1j)"]
            if is_complex
            else [
                "x",
                "x",
                "z.real",
                "w.imag",
                "a",
                "2",
                "0.75",
                "(n / 100)",
                "(n & 3)",
                "(x > 0.25) * 1.0",
            ]
        )
        return rng.choice(leaves)
    real = (
        "R+R R-R R*R R/(1+abs(R)) sin(R) cos(R) tanh(R) arctan(R) sqrt(1+abs(C)) abs(C) "
        "abs(C)**2 log(2+abs(R)) exp(-abs(R)) -R maximum(R,R) minimum(R,R) clip(R,-1,a) "
        "where(x<w.real,R,R) C.real C.imag (1+abs(R))**tanh(R) hypot(R,R)"
    )
    complex_ = (
        "C+C C-R R-C C*C C*R R*C C/(1+abs(C)) C/(3+exp(1j*R)) conj(C) -C exp(-1j*R) C**2 R+1j*R "
        "where(n>0,C,R) sqrt(2+exp(1j*R)) 1j*C"
    )
    form = rng.choice((complex_ if is_complex else real).split())
    parts = (
        random_expression(rng, rng.integers(depth), it == "C") if it in "RC" else it for it in form
    )
    return f"({''.join(parts)})"


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_agree_with_numpy(device, seed):
    rng = np.random.default_rng(seed)
    texts = [random_expression(rng, 6, n % 2) + " + x" for n in range(5)]
    inputs = [
        noise(1500, dtype, n)
        for n, dtype in enumerate([np.float32, np.complex64, np.complex64, np.int8])
    ]
    function = eval(f"lambda x, z, w, n, a=1.5, k=0.3j: ({', '.join(texts)})", dict(vars(np)))
    got, expected = run(function, device, *inputs)
    renamed = [
        re.sub(r"\b[zwnk]\b", lambda it: {"z": "x1", "w": "x2", "n": "x3", "k": "0.3j"}[it[0]], it)
        for it in texts
    ]
    formula = clradio.Formula(", ".join(renamed), [1.5], "a", 4)
    for text, traced, parsed, exact in zip(
        texts, got, clradio.Chain([formula], device)(*inputs), expected
    ):
        print(text)
        assert_close(traced, exact)
        assert_close(parsed, exact)


@pytest.mark.parametrize("seed", range(6))
def test_random_steps_agree_with_numpy(device, seed):
    rng = np.random.default_rng(seed)
    texts = [random_expression(rng, 4, n % 2) for n in range(2)]
    step = eval(f"lambda x, z, w, n, a, k: ({', '.join(texts)})", dict(vars(np)))

    def loop(z, x, state, a=1.5, k=0.3j):
        first, second = step(x, z, state.w, state.n, a, k)
        state.w = 0.3 * z + 0.01 * second / (1 + abs(second))
        state.n = (state.n * np.int8(5) + np.int8(3)) ^ (x > 0)
        return first + x, second + z

    def reference(z, x):
        state = SimpleNamespace(w=np.float64(0), n=np.int8(1))
        with np.errstate(over="ignore"):
            return tuple(map(np.array, zip(*(loop(*pair, state) for pair in zip(z, x)))))

    inputs = noise(600), noise(600, np.float32, 1)
    block = clradio.block(state={"w": 0, "n": np.int8(1)})(loop)()
    # So many channels run on the device.
    rows = [np.repeat(it[:, None], 9, 1) for it in inputs]
    for got, exact in zip(clradio.Chain([block], device)(*rows), reference(*map(wide, inputs))):
        print(texts)
        assert_close(got[:, -1], exact)


@pytest.mark.parametrize(
    "text",
    [
        "-x ** 2",
        "2 ** -x",
        "2 ** x ** 2",
        "1 - x - x",
        "8 / x / 2",
        "x < 1 + x * x",
        "x % 2 * 3",
        "(x > 0) | (x < -1) & (x > -2)",
        "1_000 * 1e-3 * x + .5",
        "0x10 >> 2 + 1 | int32(x)",
    ],
)
def test_a_formula_has_the_precedences_of_python(text):
    x = noise(100, np.float32)
    assert_close(
        clradio.Chain([clradio.Formula(text)], "native")(x), eval(text, {**vars(np), "x": wide(x)})
    )


@pytest.mark.parametrize(
    "text", ["ABS(X) * PI", " np.abs( x )*math.pi\r\n", "absolute(x0.conj())\t* π"]
)
def test_a_formula_as_people_type_it(text):
    x = noise(10)
    assert_close(clradio.Chain([clradio.Formula(text)], "native")(x), abs(x) * np.pi)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "a number, a name or a \\( is missing"),
        ("2 x", "an operator.* is missing \\(at character 3"),
        ("2x", "a number is wrong"),
        ("(x", "\\) is missing \\(at the end"),
        ("x * (0,5)", "0.5 has a point"),
        ("x * 0,5", "output 1 depends on no input"),
        ("y", "y is not among the names x, x0"),
        ("sine(x)", "no function sine; the nearest is sin"),
        ("sin(x, x)", "sin takes 1 operand"),
        ("0 < x < 1", r"\(a < x\) & \(x < b\)"),
        ("abs(x * 0.5) ^ 2", r"a power is written \*\*"),
        ("floor(x * 1j)", "floor takes real numbers"),
        ("x); } __kernel void run() { (x", "an operator"),
        ("x /* */", "is missing"),
        ("(" * 70 + "x" + ")" * 70, "nested more than 64 deep"),
        ("-" * 4000 + "x", "nested more than 64 deep"),
        ("x+" * 3000 + "x", "more than 4096 characters"),
    ],
    ids=lambda it: it[:20],
)
def test_a_wrong_formula_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=f"formula: expression .*{cause}"):
        clradio.Formula(text)


def test_a_formula_in_a_flowgraph_file(tmp_path):
    x = noise(5000)
    x.tofile(tmp_path / "in.cf32")
    (tmp_path / "limit.toml").write_text(
        """version = 1
        [variables]
        level = 1
        [[block]]
        kind = "magnitude"
        [[block]]
        kind = "formula"
        from = ["input", "magnitude"]
        expression = "gain * x / max(x1 / level, 1)"
        parameters = { level = "$level", gain = 2 }
        """
    )
    result = command(
        "run", "limit.toml", "in.cf32", "--set", "level=0.5", "-o", "out.cf32", cwd=tmp_path
    )
    assert result.returncode == 0, result.stderr
    assert_close(
        np.fromfile(tmp_path / "out.cf32", np.complex64), 2 * x / np.maximum(abs(x) / 0.5, 1)
    )
