"""Block definitions for GNU Radio Companion.

Block ids, parameter ids and options are stored in users' flowgraphs, so none may ever change.
"""
