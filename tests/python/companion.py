"""GNU Radio Companion's core, with the definitions that this process's user has."""

from inspect import signature

from gnuradio import gr
from gnuradio.grc.core.Config import Config
from gnuradio.grc.core.platform import Platform

# Only some versions take a prefix.
more = {"install_prefix": gr.prefix()} if "install_prefix" in signature(Config).parameters else {}
platform = Platform(name="test", prefs=gr.prefs(), version=gr.version(), **more)
platform.build_library()
