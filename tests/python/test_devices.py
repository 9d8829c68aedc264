"""Finding and naming devices, and the cache of programs."""

import json
from concurrent.futures import ThreadPoolExecutor

import clradio
import pytest
from support import OPENCL, command, script


def test_a_device_has_several_names(opencl):
    listed = next(found for found in clradio.devices() if found["name"] == opencl.name)
    for name in (listed["id"], listed["kind"], f" {opencl.name[2:-2].upper()} "):
        assert clradio.Device(name).name == opencl.name


@pytest.mark.parametrize("name", ["7:7", "no such card"])
def test_a_named_device_is_never_replaced(opencl, name):
    with pytest.raises(clradio.DeviceError, match=f'matches "{name}"') as error:
        clradio.Device(name)
    assert opencl.name in str(error.value)


def test_auto_follows_the_environment(opencl):
    code = "import clradio; print(clradio.Device().name, clradio.Device('native').name)"
    assert script(code, env={"CLRADIO_DEVICE": OPENCL}) == f"{opencl.name} native\n"


def test_with_no_driver_auto_is_native_and_gpu_says_why(tmp_path):
    code = """
        import clradio
        print(clradio.Device().name)
        try:
            clradio.Device("gpu")
        except clradio.DeviceError as error:
            print(error)
    """
    printed = script(code, env={"OCL_ICD_VENDORS": str(tmp_path)})
    assert printed.startswith("native\n") and "no OpenCL driver is installed" in printed


def test_threads_can_all_be_first_to_look(opencl):
    code = f"""
        from concurrent.futures import ThreadPoolExecutor
        import clradio
        devices = ThreadPoolExecutor(16).map(clradio.Device, [{OPENCL!r}] * 16)
        print(*set(device.name for device in devices))
    """
    assert script(code) == f"{opencl.name}\n"


def test_a_driver_leaves_the_programs_signal_handlers_in_place():
    code = f"""
        import ctypes, signal, clradio, numpy
        names = "HUP INT PIPE QUIT TERM USR1 USR2 XCPU XFSZ".split()
        sent, heard = [signal.Signals["SIG" + name] for name in names], []

        def handler(number):
            action = (ctypes.c_void_p * 32)()
            assert ctypes.CDLL(None).sigaction(number, None, action) == 0
            return action[0]

        for number in sent:
            signal.signal(number, lambda number, _: heard.append(number))
        before = list(map(handler, sent))
        clradio.Chain([clradio.Conjugate()], device={OPENCL!r})(numpy.ones(8, "F"))
        signal.raise_signal(signal.SIGUSR1)
        print(heard == [signal.SIGUSR1], list(map(handler, sent)) == before)
    """
    assert script(code) == "True True\n"


def test_the_command_lists_the_devices(opencl):
    assert opencl.name in command("devices").stdout
    assert json.loads(command("devices", "--json").stdout) == clradio.devices()


@pytest.mark.parametrize(
    "variable",
    [
        "CLRADIO_TRANSFER",
        "CLRADIO_MEMORY_MIB",
        "CLRADIO_DEADLINE_SECONDS",
        "CLRADIO_LAUNCH_MICROSECONDS",
        "CLRADIO_LOOPS_FROM",
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, variable):
    code = """
        import clradio
        try:
            clradio.Device("native")
        except ValueError as error:
            print(error)
    """
    assert script(code, env={variable: "lots"}).startswith(f"{variable} must be")


def test_programs_are_cached_and_a_damaged_cache_is_harmless(tmp_path):
    def built_and_loaded(folder):
        code = f"""
            import clradio
            counts = clradio.Device({OPENCL!r}).statistics()
            print(counts["programs_built"], counts["programs_loaded"])
        """
        return script(code, env={"CLRADIO_CACHE_DIR": str(folder)}).split()

    # The self-test, and the measurement of speed, which is made only once.
    assert built_and_loaded(tmp_path) == ["2", "0"]
    assert built_and_loaded(tmp_path) == ["0", "1"]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-3])
    assert built_and_loaded(tmp_path) == ["2", "0"]
    assert built_and_loaded(tmp_path) == ["0", "1"]
    # Not even root can write to these.
    assert built_and_loaded(entry / "below a file") == built_and_loaded("/proc") == ["2", "0"]
    shared = tmp_path / "shared"
    assert len(list(ThreadPoolExecutor(6).map(built_and_loaded, [shared] * 6))) == 6
    assert built_and_loaded(shared) == ["0", "1"] and len(list(shared.iterdir())) == 3


def test_after_a_fork_a_device_gives_an_error_and_the_native_engine_works():
    code = f"""
        import os, sys, clradio, numpy as np
        x = np.ones(1 << 20, np.complex64)
        def chain(device):
            return clradio.Chain([clradio.FirFilter([1, 2])], device=device)
        old, native = chain({OPENCL!r}), chain("native")
        old(x), native(x)
        if os.fork() == 0:
            for attempt in (lambda: old(x), lambda: chain({OPENCL!r})(x)):
                try:
                    attempt()
                except Exception as error:
                    print("after a fork" in str(error))
            print(native(x)[-1].real)
            sys.exit()
        print(os.wait()[1], old(x)[-1].real)
    """
    assert script(code).split() == ["True", "True", "3.0", "0", "3.0"]


def test_python_exits_with_streams_alive():
    code = f"""
        import threading, clradio, numpy as np
        x, busy = np.ones(1 << 16, np.complex64), threading.Barrier(5)
        def stream():
            chain = clradio.Chain([clradio.FirFilter([1, 2])], device={OPENCL!r})
            chain(x)
            busy.wait()
            while True:
                chain(x)
        for _ in range(4):
            threading.Thread(target=stream, daemon=True).start()
        busy.wait()
        print("done")
    """
    assert [script(code) for _ in range(5)] == ["done\n"] * 5
