"""Every constructor beside the stock one, on random arguments and data, with tags and setters."""

import inspect
import operator
import os
import re
import zlib

import clradio.gr
import flow
import numpy as np
import pytest
from flow import Feed, attach_sinks, cutter, source, tag, tags_in
from gnuradio import analog, blocks, digital, fft, filter, gr
from loop_cases import CASES
from support import assert_close, noise, wait_until

SEEDS = int(os.environ.get("CLRADIO_TEST_SEEDS", 4))


def constructors(name):
    return flow.stock(name), operator.attrgetter(name)(clradio.gr)


def draw(name, seed):
    rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
    return CASES[name](rng), rng


def vlen_at(block, port, dtype):
    return block.input_signature().sizeof_stream_item(port) // np.dtype(dtype).itemsize


def samples(case, block, port):
    x = noise(case.items * vlen_at(block, port, case.inputs[port]), case.inputs[port], seed=port)
    return case.signal(x) if case.signal else x


def steer(case, block):
    return [getattr(block, setter)(*arguments) for setter, arguments in case.setters.items()]


def with_tags(case, block, most_per_call=None):
    top = gr.top_block()
    for port, dtype in enumerate(case.inputs):
        tags = [tag(offset, f"from {port}") for offset in range(port, case.items // 2, 13)]
        start = source(samples(case, block, port), vlen_at(block, port, dtype), tags)
        size = block.input_signature().sizeof_stream_item(port)
        top.connect(start, *([cutter(size, most_per_call)] if most_per_call else []), (block, port))
    ends = attach_sinks(top, block, case.outputs, None if case.inputs else case.items)
    top.run()
    return ends


def with_setters_midway(case, block):
    top, feeds = gr.top_block(), []
    for port, dtype in enumerate(case.inputs):
        feeds.append(
            (Feed(dtype, vlen_at(block, port, dtype)), np.split(samples(case, block, port), 2))
        )
        top.connect(feeds[-1][0], (block, port))
    ends = attach_sinks(top, block, case.outputs)
    top.start()
    for feed, halves in feeds:
        feed.put(halves[0])
    wait_until(lambda: block.nitems_read(0) == case.items // 2 and block.nitems_written(0))
    steer(case, block)
    for feed, halves in feeds:
        feed.put(halves[1], last=True)
    top.wait()
    return ends


def compare(case, ours, stock, tags):
    for our_end, stock_end, dtype in zip(ours, stock, case.outputs):
        got, expected = (np.array(end.data()) for end in (our_end, stock_end))
        vlen = our_end.input_signature().sizeof_stream_item(0) // np.dtype(dtype).itemsize
        common = min(len(got), len(expected))
        assert common > 0 and abs(len(got) - len(expected)) <= case.lost * vlen
        assert_close(got[:common], expected[:common], case.tolerance)
        if tags:
            assert tags(tags_in(our_end), tags_in(stock_end))


@pytest.mark.parametrize("name", CASES)
def test_like_stock(name, device):
    if name == "fll_band_edge_cc" and int(gr.minor_version()) > 5:
        pytest.skip("later versions have other filters, so only their lock is compared")
    make_stock, make_ours = constructors(name)
    for seed in range(SEEDS):
        case, rng = draw(name, seed)
        print(seed, {key: str(value)[:40] for key, value in case.arguments.items()})
        stock, ours = (
            make_stock(*case.arguments.values()),
            make_ours(**case.arguments, device=device),
        )
        midway = seed % 2 and case.drains and case.setters
        if seed % 2 and not midway:
            assert steer(case, ours) == steer(case, stock)
        for getter in case.getters:
            got, expected = (getattr(block, getter)() for block in (ours, stock))
            assert type(got) is type(expected)
            assert got == expected or assert_close(got, expected) is None
        if midway:
            compare(case, with_setters_midway(case, ours), with_setters_midway(case, stock), None)
        else:
            cut = int(rng.integers(7, 500))
            compare(case, with_tags(case, ours, cut), with_tags(case, stock), case.tags_agree)


def stock_arguments(make):
    """The names and defaults that Python or the bindings report."""
    if inspect.isfunction(make):
        return [(p.name, p.default) for p in inspect.signature(make).parameters.values()]
    if inspect.isfunction(make.__init__):
        return stock_arguments(make.__init__)[1:]
    found = re.findall(
        r", (\w+): (?:[^=,]|, (?!\w+:))*(?:= (.*?)(?=, \w+:|\) ->))?",
        make.__init__.__doc__.splitlines()[0],
    )
    return [
        (name, eval(re.sub(r"<.*: (\d+)>", r"\1", default)) if default else inspect.Parameter.empty)
        for name, default in found
    ]


@pytest.mark.parametrize("name", CASES)
def test_arguments_methods_and_ports_are_the_stock_ones(name):
    make_stock, make_ours = constructors(name)
    parameters = inspect.signature(make_ours).parameters.values()
    positional = [(p.name, p.default) for p in parameters if p.kind is not p.KEYWORD_ONLY]
    if not name.startswith("fft_v"):  # Those take *args.
        expected = stock_arguments(make_stock)
        if name.startswith("agc"):
            # Only later versions take this argument, and with another default.
            expected = [each for each in expected if each[0] != "max_gain"] + [("max_gain", 65536)]
        assert [name for name, _ in positional] == [name for name, _ in expected]
        for (_, ours), (_, stock) in zip(positional, expected):
            assert stock is inspect.Parameter.empty or ours == pytest.approx(stock)

    arguments = draw(name, 0)[0].arguments.values()
    stock, ours = make_stock(*arguments), make_ours(*arguments, device="native")
    common = {*dir(gr.sync_decimator), *dir(gr.sync_interpolator), *dir(gr.hier_block2)}
    assert [
        m for m in dir(type(stock)) if m[0] != "_" and m not in common and not hasattr(ours, m)
    ] == []
    if not isinstance(stock, gr.hier_block2):
        assert str(ours.message_ports_in()) == str(stock.message_ports_in())
        # The first ignores further inputs. Ours of the second refuses them at the start.
        is_odd = name in ("char_to_float", "pfb_synthesizer_ccf")
        for side in ("input_signature", "output_signature")[is_odd:]:
            mine, theirs = (getattr(block, side)() for block in (ours, stock))
            assert (mine.min_streams(), mine.max_streams()) == (
                theirs.min_streams(),
                theirs.max_streams() if theirs.max_streams() >= 0 else 4096,
            )


def stock_keywords(method):
    if inspect.isfunction(method):
        return list(inspect.signature(method).parameters)[1:]
    return re.findall(r", (\w+): ", method.__doc__.splitlines()[0])


@pytest.mark.parametrize("name", CASES)
def test_setters_take_the_stock_keywords_and_no_strange_one(name):
    make_stock, make_ours = constructors(name)
    case = draw(name, 0)[0]
    stock = type(make_stock(*case.arguments.values()))
    ours = make_ours(*case.arguments.values(), device="native")
    for setter in (m for m in vars(make_ours) if m.startswith("set_")):
        method = getattr(ours, setter)
        keywords = list(inspect.signature(method).parameters)
        if hasattr(stock, setter):
            assert keywords == stock_keywords(getattr(stock, setter)), setter
        with pytest.raises(TypeError, match="unexpected keyword argument 'strange'"):
            method(strange=1)
        if values := case.setters.get(setter):
            method(**dict(zip(keywords, values)))
            if len(values) == 1:
                method(**{setter[4:]: values[0]})


def test_every_stock_name_has_a_case():
    modules = (blocks, fft, filter, analog, digital)
    stock = {
        name for name in clradio.gr.__all__ if any(hasattr(module, name) for module in modules)
    }
    assert stock - {"pfb"} | {f"pfb.{name}" for name in clradio.gr.pfb.__all__} == set(CASES)
