"""Draws docs/speed.png from the rows for one chain on the GPU in docs/performance.md."""

from __future__ import annotations

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> None:
    text = (DOCS / "performance.md").read_text()
    rows = re.findall(r"\| ([a-z]\w+) \| (\d+) \| (\d+) \| ([\d.]+) \|", text)[:8]
    names, ours, stock, ratios = zip(*rows)
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes, places = figure.subplots(), range(len(rows))
    for rates, shift, label, colour, notes in (
        (ours, -0.2, "clradio on an NVIDIA H100", "#1f6fb2", [f"  ({x}×)" for x in ratios]),
        (stock, 0.2, "the best stock, on its 16-core host", "#a0a0a0", [""] * len(rows)),
    ):
        widths = [int(rate) for rate in rates]
        bars = axes.barh([y + shift for y in places], widths, 0.4, label=label, color=colour)
        axes.bar_label(bars, [rate + note for rate, note in zip(rates, notes)], padding=3, size=9)
    axes.set_yticks(places, names)
    axes.set_xlabel("Inside GNU Radio, in millions of input samples per second")
    axes.invert_yaxis()
    axes.margins(x=0.16)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=2, frameon=False)
    figure.savefig(DOCS / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
