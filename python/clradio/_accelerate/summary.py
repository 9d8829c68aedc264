"""The count of the blocks that moved and that stayed, and its wording."""

from __future__ import annotations

from collections import Counter, defaultdict

NO_SUCH_BLOCK = "clradio has no such block"
# So many kinds and causes are told.
_SHOWN = 12


class Summary:
    def __init__(self) -> None:
        self.moved: Counter[str] = Counter()
        # For each cause, the blocks' names.
        self.stayed: defaultdict[str, Counter[str]] = defaultdict(Counter)
        # The unique ids of the blocks that have been counted.
        self.known: set[int] = set()
        # The latest report on each flowgraph.
        self.regions: dict[int, str] = {}

    def text(self) -> str:
        moved = sum(self.moved.values())
        lines = [f"{moved} blocks moved: {_listed(self.moved)}" if moved else "no block moved"]
        lines += [f"stayed stock: {_listed(names)} ({why})" for why, names in self.stayed.items()]
        told = "".join(f"clradio: {line}\n" for line in lines[:_SHOWN])
        if len(lines) > _SHOWN:
            told += f"clradio: and for {len(lines) - _SHOWN} more causes\n"
        return told + "".join(self.regions.values())


def _listed(names: Counter[str]) -> str:
    words = [f"{n} x {name}" if n > 1 else name for name, n in names.most_common(2 * _SHOWN)]
    return ", ".join(words) + ", and more" * (len(names) > len(words))
