"""Whether this Python has a GNU Radio that the blocks work with."""

import sys


def check() -> None:
    """Raise an `ImportError` that says what is wrong, if anything is."""
    try:
        from gnuradio import gr
    except ImportError as error:
        lack = f"{sys.executable} has no GNU Radio 3.10 (the package gnuradio): {error}"
        raise type(error)(lack, name=error.name) from error
    if str(gr.major_version()) != "3" or int(gr.api_version()) < 10:
        raise ImportError(
            f"clradio's blocks need GNU Radio 3.10, but {sys.executable} has {gr.version()}. "
            "The rest of clradio works without it."
        )


def release() -> int:
    """The last number of the installed GNU Radio's version, such as 5 in 3.10.5."""
    from gnuradio import gr

    return int(gr.minor_version())
