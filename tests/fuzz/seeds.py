"""Writes a first corpus for each fuzz target, into the folder that is given."""

import json
import shutil
import struct
import sys
import tempfile
from pathlib import Path

import clradio
import pmt
from gnuradio import blocks, gr

CORPUS, ROOT = Path(sys.argv[1]), Path(__file__).parents[2]
for target in ("flowgraph", "raw", "rtl_tcp", "sigmf", "wav"):
    (CORPUS / target).mkdir(parents=True, exist_ok=True)

for path in ROOT.glob("flowgraphs/*.toml"):
    shutil.copy(path, CORPUS / "flowgraph")
for spec in clradio._core.catalogue():
    lines = ["version = 1", "[[block]]", f'kind = "{spec.name}"']
    for param in spec.params:
        if param.range or param.default is None:
            lines.append(f"{param.name} = {'[1, 2]' if 'list' in param.annotation else 2}")
    (CORPUS / "flowgraph" / spec.name).write_text("\n".join(lines))
expression = "where(abs(x) > p0, exp(-1j * x.real) ** 2, int8(x.imag) >> 0x1 | 2 % 3), x / p0"
formula = f'version = 1\n[[block]]\nkind = "formula"\nparameters = [1]\nexpression = "{expression}"'
(CORPUS / "flowgraph" / "expression").write_text(formula)

commands = b"".join(struct.pack(">BI", code, 28) for code in range(1, 15))
(CORPUS / "rtl_tcp" / "commands").write_bytes(b"\x03" + commands)

fields = {"datatype": "ci16_le", "num_channels": 2, "offset": 1, "trailing_bytes": 3}
runs = {"clradio:frequencies": [{"first": 1e6, "step": 1e3, "count": 2}]}
capture = {"core:sample_start": 4, "core:header_bytes": 8, "core:frequency": 1e6}
meta = json.dumps(
    {"global": {f"core:{k}": v for k, v in fields.items()} | runs, "captures": [capture]}
)
(CORPUS / "sigmf" / "pair").write_text(meta)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "a.sigmf-meta").write_text(meta)
    Path(folder, "a.sigmf-data").write_bytes(bytes(range(99)))
    for form in ("tar", "gztar", "xztar", "zip"):
        shutil.make_archive(CORPUS / "sigmf" / "archive", form, folder)

extra = pmt.to_pmt({"rx_freq": 1e8, "more": (1j, "text", [True, None])})
extra = pmt.dict_add(extra, pmt.intern("vector"), pmt.init_f32vector(1, [1]))
top, name = gr.top_block(), str(CORPUS / "raw" / "meta")
sink = blocks.file_meta_sink(8, name, 48e3, 1, blocks.GR_FILE_FLOAT, True, 4, extra)
top.connect(blocks.vector_source_c([1] * 9), sink)
top.run()
sink.close()

for tag, bits in [(1, 8), (1, 24), (3, 32), (0xFFFE, 16)]:
    chunks = {
        b"ds64": struct.pack("<3Q", 0, 48, 0),
        b"fmt ": struct.pack("<2H2I2H8xH", tag, 2, 48000, 0, bits // 4, bits, 1),
        b"auxi": b'<?xml RadioCenterFreq="1000000" ?>' if tag == 1 else bytes(range(36)),
        b"data": bytes(range(48)),
    }
    body = b"".join(name + struct.pack("<I", len(x)) + x for name, x in chunks.items())
    (CORPUS / "wav" / str(bits)).write_bytes(b"RF64\xff\xff\xff\xffWAVE" + body)
