"""Compares one output of our block with the same output of its twin, as their items arrive."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pmt

from .backlog import Backlog, Piece, Tag
from .rules import Rule

# The bytes by which one stream may be ahead of another before it has to wait.
ROOM = 1 << 20
# Gets "counts", "tags" or "values", and a description.
Differs = Callable[[str, str], None]


def judge_for(rule: Rule, size: int, differs: Differs) -> Judge:
    return (LoopJudge if rule.loop else Judge)(rule, size, differs)


class Judge:
    """For a block whose every item must agree."""

    def __init__(self, rule: Rule, size: int, differs: Differs) -> None:
        self._rule, self._differs = rule, differs
        self._window = max(1, (32 << 10) // size)
        # The items beyond a window that comparing it needs.
        self._margin = max(rule.tag_slack, rule.unsound_end, 0) + 1
        room = ROOM // size + 2 * (rule.tail + self._margin + 2)
        self.ours, self.stock = Backlog(size, room), Backlog(size, room)
        self.compared, self.was_out_of_step = 0, False
        # The next stock item to compare, and how much later that item is in our stream.
        self._position = self._lag = 0
        self._input_peak = 0.0
        self._is_counting_only = False
        self._told: set[str] = set()

    def put(self, side: str, piece: Piece, input_peak: float) -> None:
        (self.ours if side == "ours" else self.stock).put(piece)
        self._input_peak = input_peak
        self._advance()

    def end(self, side: str) -> None:
        (self.ours if side == "ours" else self.stock).has_ended = True
        self._advance()

    def has_ended(self) -> bool:
        return self.ours.has_ended and self.stock.has_ended

    def is_waiting(self) -> bool:
        return self.ours.is_full() or self.stock.is_full()

    def is_spent(self) -> bool:
        """Whether two new blocks would be compared more closely than these can be by now."""
        return self._position > self._rule.longest

    def only_count(self) -> None:
        self._is_counting_only = True
        self.ours.only_count()
        self.stock.only_count()

    def finish(self) -> None:
        """Tells what only the end shows."""

    def wrong_count(self) -> str:
        """Describes the counts if they differ by more than a tail."""
        extra = self.ours.end - self._lag - self.stock.end
        is_right = -self._rule.shortfall <= extra <= self._rule.tail
        return "" if is_right else f"{self.ours.end:,} items, and {self.stock.end:,} on stock"

    def _tell(self, aspect: str, text: str) -> None:
        self._told.add(aspect)
        self._differs(aspect, text)

    def _reach(self) -> int:
        """How far from its expected place a stock item may be in our stream."""
        return 0

    def _advance(self) -> None:
        ours, stock = self.ours, self.stock
        while not self._is_counting_only:
            start, margin = self._position, self._margin
            has_stock = stock.has_ended or stock.end >= start + self._window + margin
            needed = start + self._lag + self._window + margin + self._reach()
            if not has_stock or not (ours.has_ended or ours.end >= needed):
                return
            last = stock.end - self._rule.unsound_end
            end = min(start + self._window, last, ours.end - self._lag)
            if end <= start:
                return self.only_count()
            with np.errstate(all="ignore"):
                if self._is_in_step(start, end):
                    self.compared += end - start
                    self._compare_tags(start, end)
            self._position = end
            stock.drop(end - self._window - margin)
            ours.drop(end + self._lag - self._window - margin - self._reach())

    def _values(self, backlog: Backlog, start: int, end: int) -> Any:
        return np.frombuffer(backlog.read(start, end), self._rule.dtype).reshape(end - start, -1)

    def _is_in_step(self, start: int, end: int) -> bool:
        """Compares the values, and tells whether the tags of these items can be compared."""
        if "values" not in self._told:
            ours, stock = self._values(self.ours, start, end), self._values(self.stock, start, end)
            wrong = self._rule.wrong(ours, stock, end, self._input_peak)
            if wrong.any():
                self._tell("values", _first_of(wrong, ours, stock, start))
        return True

    def _is_repeat(self, tag: Tag) -> bool:
        """Whether stock has given this tag already, shortly before or on the same item."""
        earlier = self.stock.tags(tag.offset - 64, tag.offset + 1)
        return self._rule.stock_repeats_tags and sum(_is_same(tag, each) for each in earlier) > 1

    def _compare_tags(self, start: int, end: int) -> None:
        if "tags" in self._told or self._rule.tag_slack < 0:
            return
        ours, stock, lag, slack = self.ours, self.stock, self._lag, self._rule.tag_slack
        # Within the slack of the other stream's end, a tag may lie on an item that never came.
        for tag in stock.tags(start, min(end, ours.end - lag - slack)):
            if not _is_matched(tag, stock, ours, lag, slack) and not self._is_repeat(tag):
                place = _nearest(tag, ours, lag)
                where = "missing" if place is None else f"on item {place - lag:,}"
                return self._tell(
                    "tags", f"{_shown(tag)} is {where}, and on stock on item {tag.offset:,}"
                )
        if self._rule.stock_drops_tags:
            return
        # Our last item also gets the tags that stock loses at the end.
        for tag in ours.tags(start + lag, min(end + lag, stock.end + lag - slack, ours.end - 1)):
            if not _is_matched(tag, ours, stock, -lag, slack):
                place = _nearest(tag, stock, -lag)
                where = "missing" if place is None else f"on item {place:,}"
                return self._tell(
                    "tags", f"{_shown(tag)} is on item {tag.offset - lag:,}, and on stock {where}"
                )


class LoopJudge(Judge):
    """For a feedback loop, in which rounding can grow.

    On noise two correct loops part ways: they come to differ in phase, and clock loops in their
    counts. So a difference counts only while the stock loop is in lock, and after noise the stock
    items are looked for in our stream.
    """

    # Of a window's items, so many may differ.
    _ERROR_RATE = 0.02
    # The windows in lock for which our loop may still be acquiring.
    _ACQUISITION = 8
    # The windows out of step after which the two loops no longer have the same chance to lock.
    _NOISE = 4
    _FARTHEST = 1 << 14

    def __init__(self, rule: Rule, size: int, differs: Differs) -> None:
        super().__init__(rule, size, differs)
        assert rule.loop
        self._loop, self._window = rule.loop, 256
        # Each counts windows: in lock and in step, in lock but not in step, and out of both.
        self._steady = self._misses = self._adrift = 0
        self._first_miss = ""
        self._last_match = 0

    def is_spent(self) -> bool:
        is_lost = self._position - self._last_match > 2 * self._FARTHEST
        return is_lost or self._misses >= self._ACQUISITION

    def finish(self) -> None:
        if self._misses and not self.compared and not self._adrift:
            self._tell("values", self._first_miss)

    def wrong_count(self) -> str:
        return super().wrong_count() if self._steady or not self._loop.slips else ""

    def _reach(self) -> int:
        if not self._loop.slips:
            return 0
        return min(self._FARTHEST, 64 + (self._position - self._last_match) // 2)

    def _wrong(self, start: int, end: int, lag: int) -> Any:
        if start + lag < self.ours.start or end + lag > self.ours.end or start < self.stock.start:
            return np.ones(1, bool)
        ours = self._values(self.ours, start + lag, end + lag)
        return self._loop.wrong(ours, self._values(self.stock, start, end))

    def _agrees(self, start: int, end: int, lag: int) -> bool:
        return bool(self._wrong(start, end, lag).mean() <= self._ERROR_RATE)

    def _is_in_step(self, start: int, end: int) -> bool:
        stock = self._values(self.stock, start, end)
        is_locked = bool(np.isfinite(stock).all()) and self._loop.is_locked(stock[:, 0])
        if self._agrees(start, end, self._lag) or (is_locked and self._find(start, end)):
            self._steady, self._misses, self._adrift = (self._steady + 1) * is_locked, 0, 0
            self._last_match = end
            return True
        if not is_locked:
            self._misses, self._adrift, self.was_out_of_step = 0, self._adrift + 1, True
        else:
            if not self._misses:
                ours = self._values(self.ours, start + self._lag, end + self._lag)
                wrong = self._wrong(start, end, self._lag)
                self._first_miss = _first_of(wrong, ours, stock, start)
            self._misses += 1
            lost_step = self._loop.decides and self._steady >= 2
            if lost_step or (self._misses >= self._ACQUISITION and self._adrift <= self._NOISE):
                self._tell("values", self._first_miss)
            self.was_out_of_step |= self._adrift > self._NOISE
        self._steady = 0
        return False

    def _find(self, start: int, end: int) -> bool:
        """Looks for these stock items elsewhere in our stream, and takes that lag."""
        if not (reach := self._reach()) or end - start < self._window:
            return False
        first = max(self.ours.start, start + self._lag - reach)
        ours = self._values(self.ours, first, min(self.ours.end, end + self._lag + reach))[:, 0]
        stock = self._values(self.stock, start, end)[:, 0]
        energy = np.convolve(abs(ours) ** 2, np.ones(len(stock)), "valid")
        distance = energy - 2 * np.correlate(ours, stock).real
        lag = first + int(np.nan_to_num(distance, nan=np.inf).argmin()) - start
        if not self._agrees(start, end, lag):
            return False
        # A preamble repeats, and so fits at several lags.
        was_certain = self._steady >= 2 and not self._agrees(start - self._window, start, lag)
        if self._loop.decides and was_certain:
            self._tell("counts", f"{lag - self._lag:+} items near item {start:,}, while in lock")
        self._lag = lag
        return True


def _first_of(wrong: Any, ours: Any, stock: Any, start: int) -> str:
    item, element = divmod(int(wrong.argmax()), ours.shape[1])
    place = f"item {start + item:,}" + f", element {element}" * (ours.shape[1] > 1)
    values = ours[item, element].item(), stock[item, element].item()
    return f"{place} is {values[0]:.7g}, and on stock {values[1]:.7g}"


def _is_same(a: Tag, b: Tag) -> bool:
    if not pmt.equal(a.key, b.key):
        return False
    if pmt.is_real(a.value) and pmt.is_real(b.value):
        # Stock keeps many settings as float32.
        values = pmt.to_double(a.value), pmt.to_double(b.value)
        return bool(np.isclose(*values, rtol=1e-6, atol=0, equal_nan=True))
    return bool(pmt.equal(a.value, b.value))


def _is_matched(tag: Tag, own: Backlog, other: Backlog, lag: int, slack: int) -> bool:
    place = tag.offset + lag
    found = sum(_is_same(tag, each) for each in other.tags(place - slack, place + slack + 1))
    return found >= sum(_is_same(tag, each) for each in own.tags(tag.offset, tag.offset + 1))


def _nearest(tag: Tag, other: Backlog, lag: int) -> int | None:
    alike = (each.offset for each in other.tags(other.start, other.end) if _is_same(tag, each))
    return min(alike, key=lambda offset: abs(offset - lag - tag.offset), default=None)


def _shown(tag: Tag) -> str:
    return f"{tag.key}={str(tag.value)[:40]}"
