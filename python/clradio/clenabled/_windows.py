"""gr-clenabled's flowgraphs and scripts name windows as GNU Radio 3.8 did: `firdes.WIN_HANN`."""

from gnuradio.fft import window
from gnuradio.filter import firdes


def add_old_names() -> None:
    for name, kind in window.win_type.__members__.items():
        setattr(firdes, name, kind)
