"""Sinks in the program's flowgraph, which copy the inputs and outputs of the watched blocks."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Mapping
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

from gnuradio import gr

from ...gr import _lifetime
from ..compiled import library
from ..private import is_private
from .backlog import Piece
from .ends import Sink

if TYPE_CHECKING:
    from .watch import Watch

# Packages whose sources lose samples if they are made to wait.
LIVE = {"audio", "funcube", "iio", "limesdr", "network", "osmosdr", "soapy", "uhd", "zeromq"}
_wirings: weakref.WeakValueDictionary[int, _Wiring] = weakref.WeakValueDictionary()
# GNU Radio owns only the C++ half of a Python block, and may still run one that was disconnected.
_running: set[_Tap] = set()


# For a plain block's id and input: the plain block that writes it, its port, and the reader.
FlatEdges = dict[tuple[int, int], tuple[Any, int, Any]]


class Port(NamedTuple):
    is_input: bool
    number: int


class _Edge(NamedTuple):
    """Blocks are given by their unique ids."""

    writer: int
    output: int
    reader: int
    input: int


class _End(NamedTuple):
    block: Any
    # With its counters. None for a hierarchical block.
    plain: Any
    watch: Watch | None


class _Tap(Sink):
    def __init__(self, size: int) -> None:
        super().__init__("clradio_compare_tap", size)
        # Replaced and never changed, since the block's own thread reads it.
        self.listeners: list[tuple[Watch, Port]] = []

    def start(self) -> bool:
        _running.add(self)
        for watch, port in self.listeners:
            watch.begin(port)
        return True

    def stop(self) -> bool:
        # The block is not done if the flowgraph was stopped or locked.
        is_done = self.gateway.detail().done()
        for watch, port in self.listeners:
            watch.end(port, is_done)
        _running.discard(self)
        return True

    def is_ready(self) -> bool:
        return all(watch.has_room(port) for watch, port in self.listeners)

    def take(self, piece: Piece) -> None:
        for watch, port in self.listeners:
            watch.put(port, piece)


class _Wiring:
    """The connections inside one hierarchical or top block, and the taps on them."""

    def __init__(self, hierarchy: Any, watches: Mapping[int, Watch]) -> None:
        self.hierarchy, self._watches = hierarchy, watches
        self.id: int = hierarchy.unique_id()
        self.edges: dict[_Edge, tuple[_End, _End]] = {}
        # Blocks that are connected alone, or by messages.
        self.others: set[int] = set()
        self._plain: dict[int, Any] = {}
        self._taps: dict[tuple[int, int], tuple[_Tap, Any]] = {}
        self.has_live_source = False
        _wirings[self.id] = self

    def failure(self) -> None:
        """`clradio.gr.failures` asks all that a flowgraph holds."""

    def meet(self, points: tuple[Any, ...]) -> None:
        """Looks at the program's own objects. Their `to_basic_block()` has no class or counters."""
        self._plain = {}
        for point in points:
            block = point[0] if isinstance(point, (tuple, list)) and point else point
            is_live = not LIVE.isdisjoint(type(block).__module__.split("."))
            if is_live and not block.input_signature().max_streams():
                self.has_live_source = True
                library.note_live_source()
            inner = block.gateway if isinstance(block, gr.gateway.gateway_block) else block
            if isinstance(inner, gr.gr_python.block):
                self._plain[inner.unique_id()] = inner

    def connect(self, writer: Any, output: int, reader: Any, input: int) -> None:
        def end(block: Any) -> _End:
            key = block.unique_id()
            return _End(block, self._plain.get(key), self._watches.get(key))

        edge = _Edge(writer.unique_id(), output, reader.unique_id(), input)
        self.edges[edge] = end(writer), end(reader)

    def disconnect(self, writer: Any, output: int, reader: Any, input: int) -> None:
        self.edges.pop(_Edge(writer.unique_id(), output, reader.unique_id(), input), None)

    def clear(self) -> None:
        for tap, _ in self._taps.values():
            _listen(tap, {})
        self.edges, self._taps, self.others = {}, {}, set()

    def family(self) -> list[_Wiring]:
        """This one and those of all the hierarchical blocks inside it."""
        inside = {key for edge in self.edges for key in (edge.writer, edge.reader)} | self.others
        children = filter(None, map(_wirings.get, inside - {self.id}))
        return [self, *(each for child in children for each in child.family())]

    def update_taps(self) -> None:
        """Makes the taps fit the connections, just before the flowgraph starts or is unlocked."""
        wanted: defaultdict[tuple[int, int], dict[tuple[Watch, Port], Any]] = defaultdict(dict)
        writers = {}
        for edge, (writer, reader) in self.edges.items():
            for end, port in (writer, Port(False, edge.output)), (reader, Port(True, edge.input)):
                if end.watch:
                    wanted[edge[:2]][end.watch, port], writers[edge[:2]] = end.block, writer.block
        # A port that has moved must leave its old tap before it joins the new one.
        for key, (tap, block) in list(self._taps.items()):
            _listen(tap, {k: v for k, v in wanted.get(key, {}).items() if k in tap.listeners})
            if key not in wanted:
                self.hierarchy.primitive_disconnect(block, key[1], tap.to_basic_block(), 0)
                del self._taps[key]
        for key, listeners in wanted.items():
            if key not in self._taps:
                (_, port), block = next(iter(listeners.items()))
                tap = _Tap(_item_size(block, port))
                self.hierarchy.primitive_connect(writers[key], key[1], tap.to_basic_block(), 0)
                self._taps[key] = tap, writers[key]
            _listen(self._taps[key][0], listeners)

    def note_unlock(self) -> None:
        """Also a new block may get other items than its tap, from what was on its way."""
        for tap, _ in self._taps.values():
            for watch, _ in tap.listeners:
                watch.note_unlock()


def _listen(tap: _Tap, listeners: dict[tuple[Watch, Port], Any]) -> None:
    """Each listener comes with its block."""
    before, tap.listeners = tap.listeners, list(listeners)
    for watch, port in set(before) - listeners.keys():
        watch.detach(port)
    for watch, port in listeners.keys() - set(before):
        block = listeners[watch, port]
        watch.attach(port, _item_size(block, port), block.alias())


def _item_size(block: Any, port: Port) -> int:
    signature = block.input_signature() if port.is_input else block.output_signature()
    return int(signature.sizeof_stream_item(port.number))


def install(watches: Mapping[int, Watch]) -> None:
    """From now on, the watched blocks get taps in each flowgraph that Python starts.

    A tap needs the interpreter's lock. So there are none in a flowgraph that C++ runs while it
    holds that lock, as `digital.modulate_vector_bc` does.
    """
    stock_connect, stock_start = gr.hier_block2.connect, gr.top_block.start

    def wiring(self: Any) -> _Wiring:
        if "_clradio_wiring" not in vars(self):
            self._clradio_wiring = _Wiring(self._impl, watches)
            _lifetime.hold(self._clradio_wiring)
        found: _Wiring = self._clradio_wiring
        return found

    @wraps(stock_connect)
    def connect(self: Any, *points: Any) -> None:
        if not is_private():
            wiring(self).meet(points)
        stock_connect(self, *points)

    def primitive_connect(self: Any, *points: Any) -> None:
        self._impl.primitive_connect(*points)
        if len(points) == 4 and not is_private():
            wiring(self).connect(*points)
        elif not is_private():
            wiring(self).others.add(points[0].unique_id())

    def primitive_msg_connect(self: Any, *points: Any) -> None:
        self._impl.primitive_msg_connect(*points)
        wiring(self).others.update(block.unique_id() for block in points[::2])

    def primitive_disconnect(self: Any, *points: Any) -> None:
        self._impl.primitive_disconnect(*points)
        if len(points) == 4:
            wiring(self).disconnect(*points)

    def disconnect_all(self: Any) -> None:
        self._impl.disconnect_all()
        wiring(self).clear()

    @wraps(stock_start)
    def start(self: Any, *args: Any, **kwargs: Any) -> None:
        for each in [] if is_private() else wiring(self).family():
            each.update_taps()
        stock_start(self, *args, **kwargs)

    def unlock(self: Any) -> None:
        """A hierarchical block's own `unlock` would wait for the taps with the lock held."""
        own = wiring(self)
        for top in list(_wirings.values()):
            if isinstance(top.hierarchy, gr.gr_python.top_block_pb) and own in top.family():
                for each in top.family():
                    each.update_taps()
                    each.note_unlock()
                gr.top_block_unlock_unlocked(top.hierarchy)
                return
        self._impl.unlock()

    gr.hier_block2.connect, gr.top_block.start, gr.top_block.unlock = connect, start, unlock
    methods = primitive_connect, primitive_msg_connect, primitive_disconnect, disconnect_all, unlock
    for method in methods:
        # Some versions of GNU Radio copy the C++ methods to each object. A property comes first.
        setattr(gr.hier_block2, method.__name__, property(method.__get__, lambda *_: None))


def has_live_source() -> bool:
    return any(wiring.has_live_source for wiring in list(_wirings.values()))


def flat_edges() -> FlatEdges:
    sources = {}
    for wiring in list(_wirings.values()):
        for edge, (writer, reader) in list(wiring.edges.items()):
            # Seen from inside, a hierarchy's input is a writer, and its output a reader.
            source = edge.writer, edge.output, edge.writer == wiring.id
            sources[edge.reader, edge.input, edge.reader != wiring.id] = (
                source,
                writer.plain,
                reader.plain,
            )
    flat = {}
    for key, (source, writer, reader) in sources.items():
        while source in sources:
            source, writer, _ = sources[source]
        if writer is not None and reader is not None:
            flat[key[:2]] = writer, source[1], reader
    return flat
