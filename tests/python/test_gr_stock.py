"""Every constructor beside the stock one, on random arguments, levels and data.

The cases are in stock_cases.py and loop_cases.py.
"""

import inspect
import operator
import os
import re
import time
from functools import partial

import clradio.gr
import flow
import numpy as np
import pytest
from flow import Feed, attach_sinks, cutter, post, source, tag, tags_in, wait_until_taken
from gnuradio import analog, blocks, channels, digital, fft, filter, gr
from loop_cases import CASES
from stock_cases import draw, samples, vlen_at
from support import assert_close, wait_until

HIERARCHIES = gr.hier_block2, gr.gr_python.hier_block2_pb
COMMON = {m for each in (gr.sync_decimator, gr.sync_interpolator, *HIERARCHIES) for m in dir(each)}


def seeds(device, on_native):
    """Most seeds make an OpenCL device build another program."""
    return range(
        int(os.environ.get("CLRADIO_TEST_SEEDS", on_native if device.name == "native" else 1))
    )


def constructors(name):
    return flow.stock(name), operator.attrgetter(name)(clradio.gr)


def both(name, case, device):
    """Our block and the stock one."""
    make_stock, make_ours = constructors(name)
    return make_ours(**case.arguments, device=device), make_stock(*case.arguments.values())


def marks(case, port, end):
    tags = [tag(offset, f"from {port}") for offset in range(port, end, 13)]
    return sorted(tags + case.commands * (port == 0), key=lambda each: each.offset)


def outcome(ends, case):
    """For each output, its samples, its tags and its vector length."""
    return [
        (np.array(end.data()), tags_in(end), vlen_at(end, 0, dtype))
        for end, dtype in zip(ends, case.outputs)
    ]


def whole_runs(case, block, runs=1, most_per_call=None):
    top, starts = gr.top_block(), []
    for port, dtype in enumerate(case.inputs):
        x, tags = samples(case, block, port), marks(case, port, case.items // 2)
        starts.append(source(x, vlen_at(block, port, dtype), tags))
        size = block.input_signature().sizeof_stream_item(port)
        cutters = [cutter(size, most_per_call)] if most_per_call else []
        top.connect(starts[-1], *cutters, (block, port))
    ends = attach_sinks(top, block, case.outputs, None if case.inputs else case.items)
    for _ in range(runs):
        top.run()
        yield outcome(ends, case)
        for start in starts:
            start.rewind()
        for end in ends:
            end.reset()


def changed_midway(case, block, change, tagged):
    top, feeds, half = gr.top_block(), [], case.items // 2
    for port, dtype in enumerate(case.inputs):
        feed = Feed(dtype, vlen_at(block, port, dtype), marks(case, port, tagged))
        feeds.append((feed, np.split(samples(case, block, port), 2)))
        top.connect(feed, (block, port))
    ends = attach_sinks(top, block, case.outputs)
    top.start()
    for feed, halves in feeds:
        feed.put(halves[0])
    wait_until(lambda: ends[0].nitems_read(0))
    if case.drains:
        wait_until_taken(block, half)
    # A block that holds input back has come as far as it will once it rests.
    before = None
    while not case.drains and before != (before := ends[0].nitems_read(0)):
        time.sleep(0.05)
    change(block)
    for feed, halves in feeds:
        feed.put(halves[1], last=True)
    top.wait()
    return outcome(ends, case)


def compare(case, ours, stock, tags=True, start=0.0):
    """Counts, values from a fraction of the stream on, and tags."""
    for (got, our_tags, vlen), (expected, stock_tags, _) in zip(ours, stock):
        common = min(len(got), len(expected))
        assert common > 0 and -case.invented <= (len(got) - len(expected)) / vlen <= case.lost
        first = int(start * common)
        assert_close(got[first:common], expected[first:common], case.tolerance)
        assert not tags or case.tags_agree(our_tags, stock_tags), set(our_tags) ^ set(stock_tags)


def compare_getters(case, ours, stock, after=None):
    # The stock resampler's delay stays that of its first rate.
    for getter in (each for each in case.getters if (after, each) != ("set_rate", "group_delay")):
        got, expected = (getattr(block, getter)() for block in (ours, stock))
        assert type(got) is type(expected), getter
        assert got == expected or assert_close(got, expected) is None


def show(*words, case):
    arguments = {key: str(value)[:40] for key, value in case.arguments.items()}
    print(*words, f"at a level of {case.level:.3g}", arguments)


@pytest.mark.parametrize("name", CASES)
def test_counts_tags_and_values_in_two_runs(name, device):
    for seed in seeds(device, 5):
        case, rng = draw(name, seed)
        show("seed", seed, case=case)
        ours, stock = both(name, case, device)
        compare_getters(case, ours, stock)
        runs = 2 if case.restarts and seed % 2 == 0 else 1
        cut = int(rng.integers(50, 500))
        outcomes = zip(whole_runs(case, ours, runs, cut), whole_runs(case, stock, runs))
        for run, pair in enumerate(outcomes):
            # A stock block that goes on counting misplaces the second run's tags.
            compare(case, *pair, tags=run == 0 or name not in ("skiphead", "keep_one_in_n"))


def changes(case, stock):
    """What calls each setter that this GNU Radio has, and what sends each message."""

    def send(port, message, block):
        post(block, port, message)

    setters = {
        setter: operator.methodcaller(setter, *values)
        for setter, values in case.setters.items()
        if hasattr(stock, setter)
    }
    messages = [(port, partial(send, port, message)) for port, message in case.messages.items()]
    return [each for each in (*setters.items(), *messages) if each[0] not in case.tested_apart]


def until_followed(change, getters, block):
    """A running block takes a message on a thread of its own."""

    def state():
        return [getattr(block, getter)() for getter in getters]

    before = state()
    change(block)
    wait_until(lambda: state() != before)


@pytest.mark.parametrize("name", [name for name in CASES if draw(name, 0)[0].setters])
def test_each_setter_and_message(name, device):
    for seed in seeds(device, 2):
        case, _ = draw(name, seed)
        for key, change in changes(case, both(name, case, "native")[1]):
            is_message = isinstance(change, partial)
            if key not in case.only_midway:
                show("seed", seed, key, "before the start", case=case)
                ours, stock = both(name, case, device)
                assert change(ours) == change(stock)
                # The stock repeat's setter only posts a message.
                if not is_message and name != "repeat":
                    compare_getters(case, ours, stock, key)
                pair = [next(whole_runs(case, block)) for block in (ours, stock)]
                compare(
                    case,
                    *pair,
                    tags=not (name.startswith(("mmse", "channel")) and key in case.retimes),
                )
            if key in case.only_midway or not (is_message or key in case.only_before):
                show("seed", seed, key, "midway", case=case)
                if is_message:
                    change = partial(until_followed, change, case.getters)
                is_exact = case.drains and key not in case.retimes
                tagged = case.items * 9 // 10 if is_exact else case.items // 2
                ours, stock = both(name, case, device)
                pair = [changed_midway(case, block, change, tagged) for block in (ours, stock)]
                # Where the stock block holds input back, the setter's place differs.
                compare(case, *pair, start=0 if case.drains else 0.75)


@pytest.mark.parametrize("name", CASES)
def test_every_setter_and_message_port_has_a_case(name):
    case, _ = draw(name, 0)
    stock = both(name, case, "native")[1]
    setters = {m for m in dir(type(stock)) if m.startswith("set_") and m not in COMMON}
    assert setters <= set(case.setters)
    if not isinstance(stock, HIERARCHIES):
        ports = set(str(stock.message_ports_in())[2:-1].split())
        assert ports - {"system"} == set(case.messages)


def stock_arguments(make):
    """The names and defaults that Python or the bindings report."""
    if inspect.isfunction(make):
        return [(p.name, p.default) for p in inspect.signature(make).parameters.values()]
    for method in (make.__new__, make.__init__):
        if inspect.isfunction(method):
            return stock_arguments(method)[1:]
    found = re.findall(
        r", (\w+): (?:[^=,]|, (?!\w+:))*(?:= (.*?)(?=, \w+:|\) ->))?",
        next(line for line in make.__init__.__doc__.splitlines() if "(self" in line),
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
    expected = stock_arguments(make_stock)
    # Before 3.10.7 the stock AGCs have this limit, and no argument for it.
    if name.startswith("agc") and int(gr.minor_version()) < 7:
        expected.append(("max_gain", 65536))
    assert [name for name, _ in positional] == [name for name, _ in expected]
    for (_, ours), (_, stock) in zip(positional, expected):
        assert stock is inspect.Parameter.empty or ours == pytest.approx(stock)

    arguments = draw(name, 0)[0].arguments.values()
    stock, ours = make_stock(*arguments), make_ours(*arguments, device="native")
    assert [
        m for m in dir(type(stock)) if m[0] != "_" and m not in COMMON and not hasattr(ours, m)
    ] == []
    if not isinstance(stock, HIERARCHIES):
        ports = [set(str(each.message_ports_in())[2:-1].split()) for each in (ours, stock)]
        assert ports[0] == ports[1] | {"set"}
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
    modules = (blocks, fft, filter, analog, digital, channels)
    stock = {
        name for name in clradio.gr.__all__ if any(hasattr(module, name) for module in modules)
    }
    assert stock - {"pfb"} | {f"pfb.{name}" for name in clradio.gr.pfb.__all__} == set(CASES)
