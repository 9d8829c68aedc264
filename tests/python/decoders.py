"""Plain decoders that tell whether a real signal has come through."""

import numpy as np


def adsb_frames(magnitude):
    """The DF17 frames with a good CRC at 2 MS/s, each as its first sample and its hex digits."""
    m = np.lib.stride_tricks.sliding_window_view(np.asarray(magnitude), 240)
    pairs = [(0, 1), (2, 1), (2, 3), (7, 6), (7, 8), (9, 8)]
    starts = np.flatnonzero(np.all([m[:, high] > m[:, low] for high, low in pairs], axis=0))
    frames = np.packbits(m[starts, 16::2] > m[starts, 17::2], axis=1)
    found = [(int(start), frame.tobytes()) for start, frame in zip(starts, frames)]
    return [(n, frame.hex()) for n, frame in found if frame[0] >> 3 == 17 and not crc24(frame)]


def crc24(frame):
    rest = int.from_bytes(frame, "big")
    while rest.bit_length() > 24:
        rest ^= 0x1FFF409 << (rest.bit_length() - 25)
    return rest


def bursts_after(sync, levels, samples_per_bit, length):
    """Each place where sliced levels spell `sync`, with the `length` bytes that follow."""
    offsets = np.round(np.arange(8 * (len(sync) + length)) * samples_per_bit).astype(int)
    bits = np.lib.stride_tricks.sliding_window_view(np.asarray(levels) > 0, offsets[-1] + 1)
    packed = [row.tobytes() for row in np.packbits(bits[:, offsets], axis=1)]
    return [(n, data[len(sync) :]) for n, data in enumerate(packed) if data.startswith(sync)]
