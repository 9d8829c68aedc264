"""Replaces the blocks that compiled code makes: a C++ program, or a C++ module under Python.

The preloaded library (gr/preload) defines the stock `make` functions. `headers` reads the stock
interfaces, from which `source` writes the library's classes. `library` configures the library and
reads its notes, and `launch` starts a compiled program with it.
"""
