"""However a script ends, its process does."""

import pytest
from support import OPENCL, python, script

ENDLESS = f"""
import time
from gnuradio import blocks, gr
import clradio.gr as cl
top, end = gr.top_block(), blocks.null_sink(8)
top.connect(blocks.null_source(8), *(cl.conjugate_cc(device={OPENCL!r}) for _ in range(3)), end)
top.start()
while end.nitems_read(0) == 0:
    time.sleep(0.01)
"""


@pytest.mark.parametrize("ending", ["", "del top", "top.stop()", "top.stop(); top.wait()"])
def test_with_a_flowgraph_still_running(ending):
    assert script(f"{ENDLESS}{ending}\nprint('done')") == "done\n"


FAILING = f"""
import time
from gnuradio import blocks, gr
import clradio
device, top = clradio.Device({OPENCL!r}), gr.top_block()
stages = [clradio.gr.conjugate_cc(device=device) for _ in range(3)]
device.memory_budget = 4096
top.connect(blocks.null_source(8), *stages, end := blocks.null_sink(8))
"""
CAUGHT = """
try:
    top.run()
except clradio.DeviceError:
    top.stop(), top.wait()
    print(len(clradio.gr.failures(top)))
"""
UNWAITED = "top.start()\nwhile not end.detail().done(): time.sleep(0.01)\nprint('over')"


@pytest.mark.parametrize(
    ("ending", "status", "printed"),
    [("top.run(); print('over')", 1, ""), (CAUGHT, 0, "1\n"), (UNWAITED, 1, "over\n")],
    ids=["raised", "caught", "unwaited"],
)
def test_a_failing_block_ends_its_flowgraph_and_is_not_taken_for_success(ending, status, printed):
    result = python("-c", FAILING + ending)
    assert (result.returncode, result.stdout) == (status, printed), result.stderr
    assert "ends the flowgraph: out of memory" in result.stderr


IN_PYTHON = """
import pmt, time
from gnuradio import blocks, gr
import clradio.gr as cl
def hear(_):
    pass
class Sink(gr.sync_block):
    def work(self, inputs, _):
        return len(inputs[0])
top, ours, end = gr.top_block(), cl.conjugate_cc(device="native"), Sink("sink", ["F"], None)
ours.hear = hear
ours.message_port_register_in(pmt.intern("port"))
ours.set_msg_handler(pmt.intern("port"), hear)
top.connect(blocks.null_source(8), ours, end)
top.msg_connect(blocks.message_strobe(pmt.PMT_T, 1), "strobe", ours, "port")
top.start()
time.sleep(0.1)
"""


@pytest.mark.parametrize("ending", ["", "del top"])
def test_with_python_code_still_running(ending):
    assert script(f"{IN_PYTHON}{ending}\nprint('done')") == "done\n"
