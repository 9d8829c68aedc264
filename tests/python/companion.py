"""GNU Radio Companion's core, with the definitions that this process's user has."""

from functools import partial
from inspect import signature

import yaml
from gnuradio import gr
from gnuradio.grc.core import io
from gnuradio.grc.core.Config import Config
from gnuradio.grc.core.platform import Platform

# Its own reader is ten times as slow.
io.yaml.safe_load = partial(yaml.load, Loader=yaml.CSafeLoader)
# Only some versions take a prefix.
more = {"install_prefix": gr.prefix()} if "install_prefix" in signature(Config).parameters else {}
platform = Platform(name="test", prefs=gr.prefs(), version=gr.version(), **more)
platform.build_library()
