"""The `clradio` command, as the wheel installs it."""

import signal
import sys

from . import _core


def main() -> int:
    if sys.argv[1:2] in (["install-gr"], ["install-grc"]):
        from ._install import main as install

        return install(sys.argv[1], sys.argv[2:])
    if sys.argv[1:2] == ["accelerate"]:
        from ._accelerate.command import main as accelerate

        return accelerate(sys.argv[2:])
    if sys.argv[1:2] == ["convert"]:
        from ._grc.command import main as convert

        return convert(sys.argv[2:])
    # Python's own handler would wait for the command to return.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.main(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
