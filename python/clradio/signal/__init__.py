"""SciPy's signal functions, with its arguments, alignment and scaling, in single precision.

Each also takes `device=`. One that is given a `DeviceArray` runs on its device, and returns one.
An option that it lacks raises `NotImplementedError`. Windows and filter designs come from SciPy.
"""

from ._convolution import convolve, correlate, fftconvolve, oaconvolve
from ._filters import decimate, lfilter, resample_poly, sosfilt, upfirdn
from ._spectra import csd, hilbert, spectrogram, stft, welch

__all__ = [
    "convolve",
    "correlate",
    "csd",
    "decimate",
    "fftconvolve",
    "hilbert",
    "lfilter",
    "oaconvolve",
    "resample_poly",
    "sosfilt",
    "spectrogram",
    "stft",
    "upfirdn",
    "welch",
]
