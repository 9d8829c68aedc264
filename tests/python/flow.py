"""Sources, sinks and small flowgraphs for the GNU Radio tests."""

import threading
from operator import attrgetter

import numpy as np
import pmt
from gnuradio import analog, blocks, channels, digital, fft, filter, gr
from support import wait_until

LETTERS = {"complex64": "c", "float32": "f", "int32": "i", "int16": "s", "int8": "b", "uint8": "b"}


def stock(name):
    """A stock constructor, such as `add_cc` or `pfb.channelizer_ccf`."""
    modules = (blocks, fft, filter, analog, digital, channels)
    return next(attrgetter(name)(m) for m in modules if hasattr(m, name.partition(".")[0]))


def tag(offset, key="mark", value=None):
    value = pmt.to_pmt(offset if value is None else value)
    return gr.tag_utils.python_to_tag((offset, pmt.intern(key), value, pmt.intern("test")))


def source(samples, vlen=1, tags=(), repeat=False):
    make = getattr(blocks, f"vector_source_{LETTERS[samples.dtype.name]}")
    values = samples.view(np.uint8) if samples.dtype == np.int8 else samples
    return make(values.tolist(), repeat, vlen, list(tags))


def cutter(item_bytes, most_per_call):
    block = blocks.copy(item_bytes)
    block.set_max_noutput_items(most_per_call)
    return block


def sink(dtype=np.complex64, vlen=1):
    return getattr(blocks, f"vector_sink_{LETTERS[np.dtype(dtype).name]}")(vlen)


def tags_in(vector_sink):
    return sorted(
        (t.offset, str(t.key), str(t.value), str(t.srcid) == "test") for t in vector_sink.tags()
    )


def chain(samples, *stages, dtype=np.complex64, vlen=1):
    """Run samples through blocks in a row."""
    top, end = gr.top_block(), sink(dtype, vlen)
    top.connect(source(samples), *stages, end)
    top.run()
    return np.array(end.data(), dtype)


def run(block, inputs, outputs, tags=()):
    """Run one block. Inputs are arrays and outputs are types. Returns a sink for each output."""
    top = gr.top_block()
    for port, x in enumerate(inputs):
        vlen = block.input_signature().sizeof_stream_item(port) // x.itemsize
        top.connect(source(x, vlen, tags), (block, port))
    ends = attach_sinks(top, block, outputs)
    top.run()
    return ends


def attach_sinks(top, block, dtypes, count=None):
    ends = []
    for port, dtype in enumerate(dtypes):
        size = block.output_signature().sizeof_stream_item(port)
        ends.append(sink(dtype, size // np.dtype(dtype).itemsize))
        top.connect((block, port), *([blocks.head(size, count)] if count else []), ends[-1])
    return ends


def post(block, port, message):
    block.to_basic_block()._post(pmt.intern(port), message)


def wait_until_taken(block, items):
    """Waits until a setter would act on the next item."""
    if hasattr(block, "device"):
        wait_until(lambda: block.nitems_read(0) == items)
        return
    # The stock delay counts its own zeros among its inputs.
    total = items + (block.dly() if block.name() == "delay" else 0)
    wait_until(lambda: block.nitems_read(0) == total)
    # A stock block counts its input before it scales the tags, with a rate that its setters change
    # under no lock. It takes a message only between two calls.
    post(block, "system", pmt.cons(pmt.intern("done"), pmt.from_long(0)))
    wait_until(lambda: block.empty_p(pmt.intern("system")))


class Feed(gr.sync_block):
    """A source that gives what the test has put, when it has."""

    def __init__(self, dtype=np.complex64, vlen=1, tags=()):
        super().__init__("feed", None, [(dtype, (vlen,))])
        self.changed = threading.Condition()
        self.waiting = np.zeros((0, vlen), dtype)
        self.closed, self.tags = False, list(tags)

    def put(self, samples, last=False):
        with self.changed:
            self.waiting = np.concatenate(
                [self.waiting, samples.reshape(-1, self.waiting.shape[1])]
            )
            self.closed = last
            self.changed.notify()

    def work(self, _, outputs):
        with self.changed:
            if not self.changed.wait_for(lambda: len(self.waiting) or self.closed, 0.3):
                return 0
            count = min(len(self.waiting), len(outputs[0]))
            outputs[0][:count], self.waiting = self.waiting[:count], self.waiting[count:]
            while self.tags and self.tags[0].offset < self.nitems_written(0) + count:
                self.add_item_tag(0, self.tags.pop(0))
            return count or -1


class Traffic:
    """The bytes that have crossed to and from a device since this was made."""

    def __init__(self, device):
        self.device, self.start = device, device.statistics()

    def __call__(self):
        now = self.device.statistics()
        return tuple(now[key] - self.start[key] for key in ("uploaded_bytes", "downloaded_bytes"))
