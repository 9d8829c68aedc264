# Generated from the blocks' declarations, by the tests with CLRADIO_TEST_UPDATE=1.
# ruff: noqa
# fmt: off
from typing import Any
from numpy.typing import ArrayLike
from ._block import Block
__all__ = ['Absolute', 'AdaptiveSquelch', 'Add', 'AddConst', 'Agc', 'AmReceiver', 'Ambiguity', 'ArbitraryResampler', 'Argument', 'BandEdgeFll', 'Beamformer', 'BinarySlicer', 'BurstDetector', 'Cfar', 'ChannelModel', 'Channelizer', 'ClockRecovery', 'Conjugate', 'ConstellationDecoder', 'ConstellationReceiver', 'Correlator', 'CostasLoop', 'CustomKernel', 'CyclicPrefixer', 'DcBlocker', 'Deinterleave', 'Delay', 'DifferentialDecoder', 'DifferentialEncoder', 'DifferentialPhasor', 'Divide', 'DivideConst', 'EnvelopeCorrelator', 'FastAgc', 'FeedforwardAgc', 'Fft', 'FirFilter', 'FmDeemphasis', 'FmPreemphasis', 'FmReceiver', 'FmTransmitter', 'Formula', 'FrequencyModulator', 'FromComplex', 'FromMagnitudeAndArgument', 'FromReal', 'FromRealAndImaginary', 'Hilbert', 'IirFilter', 'Imaginary', 'Integrate', 'Interleave', 'KeepMInN', 'KeepOneInN', 'Log10', 'Magnitude', 'MagnitudeAndArgument', 'MagnitudeSquared', 'MmseResampler', 'MovingAverage', 'Multiply', 'MultiplyConjugate', 'MultiplyConst', 'MultiplyIntegers', 'MultiplyMatrix', 'Mute', 'OnePole', 'Peak', 'Pll', 'PolyphaseClockSync', 'PowerSpectrum', 'PowerSquelch', 'QuadratureDemod', 'Rail', 'Real', 'RealAndImaginary', 'ReceiverBank', 'Repeat', 'Resampler', 'ResizeIntegers', 'Rms', 'Rotator', 'Selector', 'ShortTimeFft', 'SignalSource', 'SkipHead', 'Snr', 'SosFilter', 'SpectralCorrelator', 'StreamToVector', 'StreamsToVector', 'Subtract', 'SubtractConst', 'SwapBytes', 'SymbolMapper', 'SymbolSync', 'Synthesizer', 'Threshold', 'ToComplex', 'ToReal', 'ToneDecoder', 'ToneSquelch', 'TranslatingFirFilter', 'TunerBank', 'Valve', 'Vco', 'VectorToStream', 'VectorToStreams', 'XEngine']

class Absolute(Block):
    """y = |x|, of real samples."""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class AdaptiveSquelch(Block):
    """Passes complex samples while the channel's middle is above the noise at its edges, and gives zeros otherwise. So it needs no level, at any gain. It delays the samples by 54 to 144 ms, and opens before the signal starts. Tags are as in `power_squelch`. It computes on the CPU."""
    def __init__(self, sample_rate: float, bandwidth: float = ..., threshold: float = ..., hang: float = ..., *, vlen: int | None = None) -> None: ...
    sample_rate: float
    bandwidth: float
    threshold: float
    hang: float
    vlen: Any
    def set_threshold(self, value: float) -> None: ...
    def set_hang(self, value: float) -> None: ...

class Add(Block):
    """y = x₀ + x₁ + …"""
    def __init__(self, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    type: Any
    vlen: Any

class AddConst(Block):
    """y = x + k"""
    def __init__(self, k: ArrayLike, *, type: str | None = None, vlen: int | None = None) -> None: ...
    k: Any
    type: Any
    vlen: Any
    def set_k(self, value: ArrayLike) -> None: ...

class Agc(Block):
    """y[n] = g · x[n], and then g grows by r · (reference − |y[n]|), but never past the gain that would have been right. Each sample of a vector has its own gain."""
    def __init__(self, attack_rate: float = ..., decay_rate: float = ..., reference: float = ..., gain: float = ..., max_gain: float = ..., *, type: str | None = None, vlen: int | None = None, like_gnuradio: bool | None = None, restart_gain: float | None = None) -> None: ...
    attack_rate: float
    decay_rate: float
    reference: float
    gain: float
    max_gain: float
    type: Any
    vlen: Any
    like_gnuradio: Any
    restart_gain: Any
    def set_attack_rate(self, value: float) -> None: ...
    def set_decay_rate(self, value: float) -> None: ...
    def set_reference(self, value: float) -> None: ...
    def set_gain(self, value: float) -> None: ...
    def set_max_gain(self, value: float) -> None: ...

class AmReceiver(Block):
    """|x| − 1, through a decimating low pass of gain ½."""
    def __init__(self, sample_rate: float, factor: int = ..., pass_edge: float = ..., stop_edge: float = ..., *, taps: ArrayLike | None = None, vlen: int | None = None) -> None: ...
    sample_rate: float
    factor: int
    pass_edge: float
    stop_edge: float
    taps: Any
    vlen: Any

class Ambiguity(Block):
    """|Σ x[n] · conj(r[n − τ]) · exp(−j2πfn) / N|², over N samples, where r is a code or the second input. An output has a map for each code, with a column for each delay τ from 0 and a row for each shift f, of which row ⌊D/2⌋ is 0 Hz."""
    def __init__(self, length: int = ..., dopplers: int = ..., spacing: float = ..., sample_rate: float = ..., delays: int = ..., codes: ArrayLike = ..., frames: int = ..., averages: int = ...) -> None: ...
    length: int
    dopplers: int
    spacing: float
    sample_rate: float
    delays: int
    codes: Any
    frames: int
    averages: int
    def set_codes(self, value: ArrayLike) -> None: ...

class ArbitraryResampler(Block):
    """Multiplies the sample rate by `rate`, with a filter bank that is interpolated between its phases."""
    def __init__(self, rate: float, taps: ArrayLike = ..., phases: int = ..., taps_type: str = ..., *, phase: float | None = None, rounded: bool | None = None, type: str | None = None, vlen: int | None = None) -> None: ...
    rate: float
    taps: Any
    phases: int
    taps_type: str
    phase: Any
    rounded: Any
    type: Any
    vlen: Any
    def set_rate(self, value: float) -> None: ...
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_phase(self, value: float) -> None: ...

class Argument(Block):
    """y = arg(x), from −π to π. The argument of 0 is 0."""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class BandEdgeFll(Block):
    """y[n] = x[n − N] · exp(j · phase), where a second-order loop makes y as strong at its upper band edge as at its lower one. Further outputs give the loop's frequency, phase and error. Each sample of a vector has its own loop."""
    def __init__(self, samples_per_symbol: float, rolloff: float, length: int, loop_bw: float, damping: float = ..., gains: ArrayLike = ..., phase: float = ..., frequency: float = ..., min_freq: float = ..., max_freq: float = ..., outputs: int = ..., *, vlen: int | None = None, by_energy: bool | None = None) -> None: ...
    samples_per_symbol: float
    rolloff: float
    length: int
    loop_bw: float
    damping: float
    gains: Any
    phase: float
    frequency: float
    min_freq: float
    max_freq: float
    outputs: int
    vlen: Any
    by_energy: Any
    def set_samples_per_symbol(self, value: float) -> None: ...
    def set_rolloff(self, value: float) -> None: ...
    def set_length(self, value: int) -> None: ...
    def set_loop_bw(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_phase(self, value: float) -> None: ...
    def set_frequency(self, value: float) -> None: ...
    def set_min_freq(self, value: float) -> None: ...
    def set_max_freq(self, value: float) -> None: ...

class Beamformer(Block):
    """y[bF + f] = Σ W[b][a] · x[aF + f], over A antennas, for B beams and F channels. That is the order in which `streams_to_vector` joins the antennas' spectra. The weights are not conjugated."""
    def __init__(self, weights: ArrayLike, antennas: int = ..., beams: int = ..., channels: int = ...) -> None: ...
    weights: Any
    antennas: int
    beams: int
    channels: int
    def set_weights(self, value: ArrayLike) -> None: ...

class BinarySlicer(Block):
    """A byte that is 1 where x is at least 0, and otherwise 0."""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class BurstDetector(Block):
    """Passes its samples on, and finds what rises above each bin's noise. Once a burst has ended, a tag `burst` tells its `start` and `length` in samples, its `frequency` and `bandwidth`, and its `snr` in decibels. A signal that never ends counts as noise."""
    def __init__(self, size: int = ..., threshold: float = ..., averages: int = ..., pause: int = ..., gap: int = ..., sample_rate: float = ..., *, type: str | None = None) -> None: ...
    size: int
    threshold: float
    averages: int
    pause: int
    gap: int
    sample_rate: float
    type: Any
    def set_threshold(self, value: float) -> None: ...
    def set_pause(self, value: int) -> None: ...
    def set_gap(self, value: int) -> None: ...

class Cfar(Block):
    """Finds the cells in maps of powers that exceed their neighbours, and their noise by the threshold. The noise is the mean of the training cells that lie within the map. Each gives a vector of five: the map's number modulo 2²⁴, the row, the column, the power and the noise. Where noise is not averaged, n training cells and a threshold of T as a ratio raise at most (1 + T/n)⁻ⁿ false alarms for each cell."""
    def __init__(self, threshold: float, training: int = ..., guard: int = ..., columns: int = ..., rows: int = ..., training_rows: int = ..., guard_rows: int = ..., most: int = ..., *, vlen: int | None = None) -> None: ...
    threshold: float
    training: int
    guard: int
    columns: int
    rows: int
    training_rows: int
    guard_rows: int
    most: int
    vlen: Any
    def set_threshold(self, value: float) -> None: ...

class ChannelModel(Block):
    """Resamples as `mmse_resampler` does, filters, shifts the frequency, and adds Gaussian noise."""
    def __init__(self, noise_voltage: float = ..., frequency_offset: float = ..., epsilon: float = ..., taps: ArrayLike = ..., noise_seed: float = ..., *, like_gnuradio: bool | None = None) -> None: ...
    noise_voltage: float
    frequency_offset: float
    epsilon: float
    taps: Any
    noise_seed: float
    like_gnuradio: Any
    def set_noise_voltage(self, value: float) -> None: ...
    def set_frequency_offset(self, value: float) -> None: ...
    def set_epsilon(self, value: float) -> None: ...
    def set_taps(self, value: ArrayLike) -> None: ...

class Channelizer(Block):
    """Splits a stream into M channels. Channel c is mixed down from c · fs/M, filtered and decimated by M/oversample_rate. So with 4 channels, 0, +fs/4, fs/2 and −fs/4 come out in that order."""
    def __init__(self, channels: int, taps: ArrayLike = ..., oversample_rate: float = ..., channel_map: ArrayLike = ..., vector_output: bool = ..., outputs: int = ..., align_first: bool = ...) -> None: ...
    channels: int
    taps: Any
    oversample_rate: float
    channel_map: Any
    vector_output: bool
    outputs: int
    align_first: bool
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_channel_map(self, value: ArrayLike) -> None: ...

class ClockRecovery(Block):
    """Gives a sample for each symbol, by Mueller and Müller's loop, or for complex samples by Danesfahani and Jeans's form of it. A second output gives the error."""
    def __init__(self, samples_per_symbol: float, gain_omega: float = ..., mu: float = ..., gain_mu: float = ..., max_deviation: float = ..., period: float = ..., outputs: int = ..., *, type: str | None = None, like_gnuradio: bool | None = None) -> None: ...
    samples_per_symbol: float
    gain_omega: float
    mu: float
    gain_mu: float
    max_deviation: float
    period: float
    outputs: int
    type: Any
    like_gnuradio: Any
    def set_samples_per_symbol(self, value: float) -> None: ...
    def set_gain_omega(self, value: float) -> None: ...
    def set_mu(self, value: float) -> None: ...
    def set_gain_mu(self, value: float) -> None: ...
    def set_period(self, value: float) -> None: ...

class Conjugate(Block):
    """y = conj(x)"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class ConstellationDecoder(Block):
    """A byte with the symbol of the nearest point, or of the first among several as near."""
    def __init__(self, points: ArrayLike, *, symbols: ArrayLike | None = None, dimension: int | None = None, vlen: int | None = None) -> None: ...
    points: Any
    symbols: Any
    dimension: Any
    vlen: Any
    def set_points(self, value: ArrayLike) -> None: ...
    def set_symbols(self, value: ArrayLike) -> None: ...
    def set_dimension(self, value: int) -> None: ...

class ConstellationReceiver(Block):
    """A byte with the number of the point nearest to x · exp(j · phase). A second-order loop steers the phase by the angle to that point. Further outputs give the loop's error, phase and frequency, and the turned sample. Each sample of a vector has its own loop, and `phase` and `frequency` then read and set the first."""
    def __init__(self, points: ArrayLike, loop_bw: float, min_freq: float = ..., max_freq: float = ..., damping: float = ..., gains: ArrayLike = ..., phase: float = ..., frequency: float = ..., outputs: int = ..., *, rotation: float | None = None, vlen: int | None = None) -> None: ...
    points: Any
    loop_bw: float
    min_freq: float
    max_freq: float
    damping: float
    gains: Any
    phase: float
    frequency: float
    outputs: int
    rotation: Any
    vlen: Any
    def set_points(self, value: ArrayLike) -> None: ...
    def set_loop_bw(self, value: float) -> None: ...
    def set_min_freq(self, value: float) -> None: ...
    def set_max_freq(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_phase(self, value: float) -> None: ...
    def set_frequency(self, value: float) -> None: ...
    def set_rotation(self, value: float) -> None: ...

class Correlator(Block):
    """The mean of x₁[n + τ] · conj(x₀[n]), taken circularly over frames of N samples. Output 0 is the lag τ of its peak, to a fraction of a sample, and positive if x₁ comes later. Output 1 is its complex value there. Output 2 is a vector of its values at whole lags, with lag 0 at index ⌊N/2⌋."""
    def __init__(self, size: int, averages: int = ..., outputs: int = ...) -> None: ...
    size: int
    averages: int
    outputs: int

class CostasLoop(Block):
    """Removes the carrier's phase from BPSK, QPSK or 8PSK with a second-order loop. Further outputs give the loop's frequency, phase and error. Each sample of a vector has its own loop, and `phase` and `frequency` then read and set the first."""
    def __init__(self, loop_bw: float, order: int, damping: float = ..., gains: ArrayLike = ..., use_snr: bool = ..., noise: float = ..., phase: float = ..., frequency: float = ..., min_freq: float = ..., max_freq: float = ..., outputs: int = ..., *, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    loop_bw: float
    order: int
    damping: float
    gains: Any
    use_snr: bool
    noise: float
    phase: float
    frequency: float
    min_freq: float
    max_freq: float
    outputs: int
    vlen: Any
    like_gnuradio: Any
    def set_loop_bw(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_noise(self, value: float) -> None: ...
    def set_phase(self, value: float) -> None: ...
    def set_frequency(self, value: float) -> None: ...
    def set_min_freq(self, value: float) -> None: ...
    def set_max_freq(self, value: float) -> None: ...

class CustomKernel(Block):
    """Runs an OpenCL kernel with a work item for each item. Its arguments are a buffer for each input, one for each output, and a float for each parameter. It needs no bounds check, and an OpenCL device. Its code is not checked: it can hang the device, crash the process or spoil other blocks' samples, so run only kernels, and flowgraph files with kernels, that you trust."""
    def __init__(self, source: str, kernel: str = ..., input_types: str = ..., output_types: str = ..., parameters: ArrayLike = ...) -> None: ...
    source: str
    kernel: str
    input_types: str
    output_types: str
    parameters: Any
    def set_source(self, value: str) -> None: ...
    def set_parameters(self, value: ArrayLike) -> None: ...

class CyclicPrefixer(Block):
    """Turns vectors into a stream of OFDM symbols, each after a copy of its last samples."""
    def __init__(self, prefixes: ArrayLike, rolloff: int = ..., *, length_tag: str | None = None, vlen: int | None = None) -> None: ...
    prefixes: Any
    rolloff: int
    length_tag: Any
    vlen: Any

class DcBlocker(Block):
    """Subtracts from the delayed input its mean over D items, taken twice in a row, or four times in the long form."""
    def __init__(self, length: int = ..., long_form: bool = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    length: int
    long_form: bool
    type: Any
    vlen: Any

class Deinterleave(Block):
    """Gives `length` items to each output in turn, once there are enough for all."""
    def __init__(self, outputs: int = ..., length: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    outputs: int
    length: int
    type: Any
    vlen: Any

class Delay(Block):
    """Puts `delay` zeros before each stream. A setter adds more zeros, or leaves items out."""
    def __init__(self, delay: int, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    delay: int
    inputs: int
    type: Any
    vlen: Any
    def set_delay(self, value: int) -> None: ...

class DifferentialDecoder(Block):
    """y[n] = (x[n] − x[n − 1]) mod M, for bytes, and for each sample of a vector alone."""
    def __init__(self, modulus: int, nrzi: bool = ..., *, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    modulus: int
    nrzi: bool
    vlen: Any
    like_gnuradio: Any

class DifferentialEncoder(Block):
    """y[n] = (x[n] + y[n − 1]) mod M, for bytes, and for each sample of a vector alone."""
    def __init__(self, modulus: int, nrzi: bool = ..., *, vlen: int | None = None) -> None: ...
    modulus: int
    nrzi: bool
    vlen: Any

class DifferentialPhasor(Block):
    """y[n] = x[n] · conj(x[n − 1]), for each sample of a vector alone."""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class Divide(Block):
    """y = x₀ / x₁ / …"""
    def __init__(self, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    type: Any
    vlen: Any

class DivideConst(Block):
    """y = x / k"""
    def __init__(self, k: ArrayLike, *, type: str | None = None, vlen: int | None = None) -> None: ...
    k: Any
    type: Any
    vlen: Any
    def set_k(self, value: ArrayLike) -> None: ...

class EnvelopeCorrelator(Block):
    """For a frame, the largest ρ(s) = Σ x₀[n + s] · x₁[n] / √(Σ x₀[n + s]² · Σ x₁[n]²) on output 0, and its s on output 1: the delay that aligns x₁. The sums cover the overlap, and ρ is −2 where they are 0. Complex samples are replaced by their magnitudes."""
    def __init__(self, length: int, max_lag: int, decimation: int = ..., *, type: str | None = None) -> None: ...
    length: int
    max_lag: int
    decimation: int
    type: Any

class FastAgc(Block):
    """y[n] = g · x[n]. For the first 4D samples, g is the reference over their mean magnitude so far. Then at every Dth it first moves by r of the way to reference/|x[n]|, or for a zero to 0. Each sample of a vector has its own gain."""
    def __init__(self, attack_rate: float = ..., decay_rate: float = ..., reference: float = ..., gain: float = ..., max_gain: float = ..., interval: int = ..., *, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    attack_rate: float
    decay_rate: float
    reference: float
    gain: float
    max_gain: float
    interval: int
    vlen: Any
    like_gnuradio: Any
    def set_attack_rate(self, value: float) -> None: ...
    def set_decay_rate(self, value: float) -> None: ...
    def set_reference(self, value: float) -> None: ...
    def set_gain(self, value: float) -> None: ...
    def set_max_gain(self, value: float) -> None: ...

class FeedforwardAgc(Block):
    """y[n] = x[n − N + 1] · reference/e, where e is the largest envelope of the latest N samples, and at least 1e-4. An envelope is a sample's larger part plus 0.4 of the smaller. Each sample of a vector has its own gain."""
    def __init__(self, length: int, reference: float = ..., *, vlen: int | None = None) -> None: ...
    length: int
    reference: float
    vlen: Any
    def set_reference(self, value: float) -> None: ...

class Fft(Block):
    """Y[k] = Σ w[n] · x[n] · exp(∓j2πkn/N), on vectors of N samples. Neither direction is scaled."""
    def __init__(self, size: int, forward: bool = ..., window: ArrayLike = ..., shift: bool = ..., *, type: str | None = None) -> None: ...
    size: int
    forward: bool
    window: Any
    shift: bool
    type: Any
    def set_window(self, value: ArrayLike) -> None: ...

class FirFilter(Block):
    """y[m] = Σ h[k] · x[mD − k], with zeros before the start, for each sample of a vector alone. It chooses the direct or the overlap-save form."""
    def __init__(self, taps: ArrayLike, decimation: int = ..., taps_type: str = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    taps: Any
    decimation: int
    taps_type: str
    type: Any
    vlen: Any
    def set_taps(self, value: ArrayLike) -> None: ...

class FmDeemphasis(Block):
    """The low pass 1/(1 + sτ) by the bilinear transform, matched at its corner, for each sample of a vector alone."""
    def __init__(self, sample_rate: float, tau: float = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    sample_rate: float
    tau: float
    type: Any
    vlen: Any
    def set_tau(self, value: float) -> None: ...

class FmPreemphasis(Block):
    """1 + sτ, up to a second corner, by the bilinear transform, for each sample of a vector alone."""
    def __init__(self, sample_rate: float, tau: float = ..., upper_corner: float = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    sample_rate: float
    tau: float
    upper_corner: float
    type: Any
    vlen: Any
    def set_tau(self, value: float) -> None: ...

class FmReceiver(Block):
    """Demodulates FM to audio, with de-emphasis and a decimating low pass. That passes 2.7 kHz if it is narrow, and otherwise nearly all that the audio's rate allows."""
    def __init__(self, sample_rate: float, factor: int = ..., deviation: float = ..., tau: float = ..., narrow: bool = ..., upper_corner: float = ..., *, taps: ArrayLike | None = None, vlen: int | None = None) -> None: ...
    sample_rate: float
    factor: int
    deviation: float
    tau: float
    narrow: bool
    upper_corner: float
    taps: Any
    vlen: Any
    def set_deviation(self, value: float) -> None: ...

class FmTransmitter(Block):
    """Interpolates audio, emphasises it, and modulates it as FM. The filter passes 4.5 kHz if it is narrow, and otherwise 16 kHz."""
    def __init__(self, sample_rate: float, factor: int = ..., deviation: float = ..., tau: float = ..., narrow: bool = ..., upper_corner: float = ..., *, taps: ArrayLike | None = None, vlen: int | None = None) -> None: ...
    sample_rate: float
    factor: int
    deviation: float
    tau: float
    narrow: bool
    upper_corner: float
    taps: Any
    vlen: Any
    def set_deviation(self, value: float) -> None: ...

class Formula(Block):
    """An expression of one sample of each input, such as `x / max(abs(x) / p0, 1)`, with NumPy's operators and usual functions. It has at most 4096 characters, and is nested at most 64 deep."""
    def __init__(self, expression: str, parameters: ArrayLike = ..., names: str = ..., inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    expression: str
    parameters: Any
    names: str
    inputs: int
    type: Any
    vlen: Any
    def set_parameters(self, value: ArrayLike) -> None: ...

class FrequencyModulator(Block):
    """y[n] = exp(j · sensitivity · (x[0] + … + x[n])), for each sample of a vector alone."""
    def __init__(self, sensitivity: float, *, vlen: int | None = None) -> None: ...
    sensitivity: float
    vlen: Any
    def set_sensitivity(self, value: float) -> None: ...

class FromComplex(Block):
    """Converts to integer IQ: 127.5 · (x + 1) for cu8, 128 · x for cs8 and 32768 · x for cs16, rounded and limited to the type's range."""
    def __init__(self, output_type: str, normalize: bool = ..., scale_factor: float = ..., vector_output: bool = ..., *, vlen: int | None = None) -> None: ...
    output_type: str
    normalize: bool
    scale_factor: float
    vector_output: bool
    vlen: Any
    def set_scale_factor(self, value: float) -> None: ...

class FromMagnitudeAndArgument(Block):
    """y = x₀ · exp(j · x₁)"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class FromReal(Block):
    """y = x · scale, rounded and limited to an integer type's range. A NaN gives 0."""
    def __init__(self, output_type: str, scale: float = ..., *, vlen: int | None = None) -> None: ...
    output_type: str
    scale: float
    vlen: Any
    def set_scale(self, value: float) -> None: ...

class FromRealAndImaginary(Block):
    """y = x₀ + j · x₁. With one input, x₁ is 0."""
    def __init__(self, inputs: int = ..., *, vlen: int | None = None) -> None: ...
    inputs: int
    vlen: Any

class Hilbert(Block):
    """The analytic signal: the real input, delayed by ⌊length/2⌋, plus j times its Hilbert transform."""
    def __init__(self, length: int, window: ArrayLike = ..., *, vlen: int | None = None) -> None: ...
    length: int
    window: Any
    vlen: Any

class IirFilter(Block):
    """a[0] · y[n] = Σ b[k] · x[n − k] − a[1] · y[n − 1] − a[2] · y[n − 2] − …, for each sample of a vector alone. After an output that is not finite, or a change of order, it starts afresh."""
    def __init__(self, numerator: ArrayLike, denominator: ArrayLike, convention: str = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    numerator: Any
    denominator: Any
    convention: str
    type: Any
    vlen: Any
    def set_numerator(self, value: ArrayLike) -> None: ...
    def set_denominator(self, value: ArrayLike) -> None: ...

class Imaginary(Block):
    """y = Im x"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class Integrate(Block):
    """y[m] = x[mD] + … + x[mD + D − 1], for each sample of a vector alone."""
    def __init__(self, decimation: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    decimation: int
    type: Any
    vlen: Any

class Interleave(Block):
    """Gives `length` items of each input in turn."""
    def __init__(self, inputs: int = ..., length: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    length: int
    type: Any
    vlen: Any

class KeepMInN(Block):
    """Keeps `m` of every whole group of `n` items."""
    def __init__(self, m: int, n: int, offset: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    m: int
    n: int
    offset: int
    type: Any
    vlen: Any
    def set_m(self, value: int) -> None: ...
    def set_n(self, value: int) -> None: ...
    def set_offset(self, value: int) -> None: ...

class KeepOneInN(Block):
    """Keeps the last of every `n` items."""
    def __init__(self, n: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    n: int
    type: Any
    vlen: Any
    def set_n(self, value: int) -> None: ...

class Log10(Block):
    """y = n · log₁₀(x) + k"""
    def __init__(self, n: float = ..., k: float = ..., floor: bool = ..., *, vlen: int | None = None) -> None: ...
    n: float
    k: float
    floor: bool
    vlen: Any
    def set_n(self, value: float) -> None: ...
    def set_k(self, value: float) -> None: ...

class Magnitude(Block):
    """y = |x|"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class MagnitudeAndArgument(Block):
    """y₀ = |x| and y₁ = arg(x)"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class MagnitudeSquared(Block):
    """y = |x|²"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class MmseResampler(Block):
    """y[m] = x(3 + phase + m · ratio), by the best filter of eight taps for a signal within a quarter of the sample rate. It removes nothing that would alias."""
    def __init__(self, ratio: float, phase: float = ..., inputs: int = ..., *, rounded: bool | None = None, type: str | None = None, vlen: int | None = None) -> None: ...
    ratio: float
    phase: float
    inputs: int
    rounded: Any
    type: Any
    vlen: Any
    def set_ratio(self, value: float) -> None: ...
    def set_phase(self, value: float) -> None: ...

class MovingAverage(Block):
    """y[n] = scale · (x[n] + … + x[n − L + 1]), for each sample of a vector alone."""
    def __init__(self, length: int, scale: complex, *, type: str | None = None, vlen: int | None = None) -> None: ...
    length: int
    scale: complex
    type: Any
    vlen: Any
    def set_length(self, value: int) -> None: ...
    def set_scale(self, value: complex) -> None: ...

class Multiply(Block):
    """y = x₀ · x₁ · …"""
    def __init__(self, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    type: Any
    vlen: Any

class MultiplyConjugate(Block):
    """y = x₀ · conj(x₁)"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class MultiplyConst(Block):
    """y = x · k"""
    def __init__(self, k: ArrayLike, *, type: str | None = None, vlen: int | None = None) -> None: ...
    k: Any
    type: Any
    vlen: Any
    def set_k(self, value: ArrayLike) -> None: ...

class MultiplyIntegers(Block):
    """y = x · k, for integers. A product beyond the type's range wraps around."""
    def __init__(self, k: int, type: str, *, vlen: int | None = None) -> None: ...
    k: int
    type: str
    vlen: Any
    def set_k(self, value: int) -> None: ...

class MultiplyMatrix(Block):
    """yᵢ = Σ A[i][k] · xₖ, with an output for each row of A and an input for each column."""
    def __init__(self, matrix: ArrayLike, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    matrix: Any
    inputs: int
    type: Any
    vlen: Any
    def set_matrix(self, value: ArrayLike) -> None: ...

class Mute(Block):
    """y = 0 while it is muted, and otherwise y = x."""
    def __init__(self, mute: bool = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    mute: bool
    type: Any
    vlen: Any
    def set_mute(self, value: bool) -> None: ...

class OnePole(Block):
    """y[n] = α · x[n] + (1 − α) · y[n − 1], for each sample of a vector alone."""
    def __init__(self, alpha: float, *, type: str | None = None, vlen: int | None = None) -> None: ...
    alpha: float
    type: Any
    vlen: Any
    def set_alpha(self, value: float) -> None: ...

class Peak(Block):
    """For each map, a vector of four: the row and the column of its largest value, that value, and the map's mean. Of equal values the first counts, and a NaN never does."""
    def __init__(self, columns: int = ..., rows: int = ..., *, vlen: int | None = None) -> None: ...
    columns: int
    rows: int
    vlen: Any

class Pll(Block):
    """Follows the phase of a carrier with a second-order loop. Each sample of a vector has its own loop, and `phase` and `frequency` then read and set the first."""
    def __init__(self, loop_bw: float, output: str = ..., min_freq: float = ..., max_freq: float = ..., damping: float = ..., gains: ArrayLike = ..., phase: float = ..., frequency: float = ..., lock_threshold: float = ..., squelch: bool = ..., *, vlen: int | None = None) -> None: ...
    loop_bw: float
    output: str
    min_freq: float
    max_freq: float
    damping: float
    gains: Any
    phase: float
    frequency: float
    lock_threshold: float
    squelch: bool
    vlen: Any
    def set_loop_bw(self, value: float) -> None: ...
    def set_min_freq(self, value: float) -> None: ...
    def set_max_freq(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_phase(self, value: float) -> None: ...
    def set_frequency(self, value: float) -> None: ...
    def set_lock_threshold(self, value: float) -> None: ...
    def set_squelch(self, value: bool) -> None: ...

class PolyphaseClockSync(Block):
    """Filters, and gives a sample for each symbol, where the result times its slope is zero. The input is delayed by twice the whole samples of a symbol. Further outputs give the error, the rate and the filter in use."""
    def __init__(self, samples_per_symbol: float, taps: ArrayLike, loop_bw: float = ..., phases: int = ..., first_phase: float = ..., max_deviation: float = ..., outputs_per_symbol: int = ..., damping: float = ..., gains: ArrayLike = ..., timing: complex = ..., outputs: int = ..., *, type: str | None = None, like_gnuradio: bool | None = None) -> None: ...
    samples_per_symbol: float
    taps: Any
    loop_bw: float
    phases: int
    first_phase: float
    max_deviation: float
    outputs_per_symbol: int
    damping: float
    gains: Any
    timing: complex
    outputs: int
    type: Any
    like_gnuradio: Any
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_loop_bw(self, value: float) -> None: ...
    def set_max_deviation(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_timing(self, value: complex) -> None: ...

class PowerSpectrum(Block):
    """Vectors of N powers, with 0 Hz at index ⌊N/2⌋. A complex tone of amplitude 1 on a bin reads 1, or 0 dB. Each sample of an input vector is a channel, and an output vector has the powers of each in turn."""
    def __init__(self, size: int, window: ArrayLike = ..., overlap: float = ..., averages: int = ..., mode: str = ..., decibels: bool = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    size: int
    window: Any
    overlap: float
    averages: int
    mode: str
    decibels: bool
    type: Any
    vlen: Any
    def set_window(self, value: ArrayLike) -> None: ...

class PowerSquelch(Block):
    """Passes samples while p[n] = α · |x[n]|² + (1 − α) · p[n − 1] is at least the threshold. The first sample that passes gets the tag `squelch_sob`, and the last `squelch_eob`. A fade is a raised cosine, and runs to its end. Each sample of a vector has its own squelch, with no tags."""
    def __init__(self, threshold: float, alpha: float = ..., ramp: int = ..., gate: bool = ..., *, tags: bool | None = None, type: str | None = None, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    threshold: float
    alpha: float
    ramp: int
    gate: bool
    tags: Any
    type: Any
    vlen: Any
    like_gnuradio: Any
    def set_threshold(self, value: float) -> None: ...
    def set_alpha(self, value: float) -> None: ...
    def set_ramp(self, value: int) -> None: ...
    def set_gate(self, value: bool) -> None: ...

class QuadratureDemod(Block):
    """y[n] = gain · arg(x[n] · conj(x[n − 1])), for each sample of a vector alone. The first output is 0."""
    def __init__(self, gain: float = ..., *, vlen: int | None = None) -> None: ...
    gain: float
    vlen: Any
    def set_gain(self, value: float) -> None: ...

class Rail(Block):
    """Limits real samples to a range."""
    def __init__(self, low: float, high: float, *, vlen: int | None = None) -> None: ...
    low: float
    high: float
    vlen: Any
    def set_low(self, value: float) -> None: ...
    def set_high(self, value: float) -> None: ...

class Real(Block):
    """y = Re x"""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class RealAndImaginary(Block):
    """y₀ = Re x and y₁ = Im x"""
    def __init__(self, outputs: int = ..., *, vlen: int | None = None) -> None: ...
    outputs: int
    vlen: Any

class ReceiverBank(Block):
    """Whole receivers on one stream, which share one FFT. Each has its own frequency, mode, width and output rate. The outputs of WFM and IQ are complex, with WFM's right channel as the imaginary part. Outputs come in frames of 18 to 36 ms. Integers are scaled as by `to_complex`."""
    def __init__(self, frequencies: ArrayLike, sample_rate: float, modes: str = ..., bandwidths: ArrayLike = ..., rates: ArrayLike = ..., *, enabled: ArrayLike | None = None, squelch: bool | None = None, threshold: float | None = None, hang: float | None = None, gate: bool | None = None, vector_output: bool | None = None, deemphasis: float | None = None, type: str | None = None) -> None: ...
    frequencies: Any
    sample_rate: float
    modes: str
    bandwidths: Any
    rates: Any
    enabled: Any
    squelch: Any
    threshold: Any
    hang: Any
    gate: Any
    vector_output: Any
    deemphasis: Any
    type: Any
    def set_frequencies(self, value: ArrayLike) -> None: ...
    def set_modes(self, value: str) -> None: ...
    def set_bandwidths(self, value: ArrayLike) -> None: ...
    def set_enabled(self, value: ArrayLike) -> None: ...
    def set_threshold(self, value: float) -> None: ...
    def set_hang(self, value: float) -> None: ...
    def set_deemphasis(self, value: float) -> None: ...

class Repeat(Block):
    """Gives each item several times."""
    def __init__(self, times: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    times: int
    type: Any
    vlen: Any
    def set_times(self, value: int) -> None: ...

class Resampler(Block):
    """Puts I − 1 zeros after each input, filters, and keeps every Dth result, for each sample of a vector alone."""
    def __init__(self, interpolation: int = ..., decimation: int = ..., taps: ArrayLike = ..., fractional_bw: float = ..., skip_start: bool = ..., taps_type: str = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    interpolation: int
    decimation: int
    taps: Any
    fractional_bw: float
    skip_start: bool
    taps_type: str
    type: Any
    vlen: Any
    def set_taps(self, value: ArrayLike) -> None: ...

class ResizeIntegers(Block):
    """Converts between 8 and 16 bits at the same full scale: y = 256 · x for s8, and x/256, rounded down, for s16."""
    def __init__(self, type: str, *, vlen: int | None = None) -> None: ...
    type: str
    vlen: Any

class Rms(Block):
    """y[n]² = α · |x[n]|² + (1 − α) · y[n − 1]², for each sample of a vector alone."""
    def __init__(self, alpha: float = ..., *, type: str | None = None, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    alpha: float
    type: Any
    vlen: Any
    like_gnuradio: Any
    def set_alpha(self, value: float) -> None: ...

class Rotator(Block):
    """y[n] = x[n] · exp(j · n · phase_inc), for each sample of a vector alone."""
    def __init__(self, phase_inc: float = ..., *, vlen: int | None = None) -> None: ...
    phase_inc: float
    vlen: Any
    def set_phase_inc(self, value: float) -> None: ...

class Selector(Block):
    """Passes one input to one output. Each other input loses as many items, and the other outputs get none."""
    def __init__(self, inputs: int = ..., outputs: int = ..., input_index: int = ..., output_index: int = ..., enabled: bool = ..., *, type: str | None = None, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    inputs: int
    outputs: int
    input_index: int
    output_index: int
    enabled: bool
    type: Any
    vlen: Any
    like_gnuradio: Any
    def set_input_index(self, value: int) -> None: ...
    def set_output_index(self, value: int) -> None: ...
    def set_enabled(self, value: bool) -> None: ...

class ShortTimeFft(Block):
    """Y[m][k] = Σ w[n] · x[mH + n] · exp(−j2πkn/N), over n below L. Each sample of an input vector is a channel, and an output vector has the bins of each in turn."""
    def __init__(self, length: int, hop: int = ..., window: ArrayLike = ..., size: int = ..., shift: bool = ..., detrend: bool = ..., bins: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    length: int
    hop: int
    window: Any
    size: int
    shift: bool
    detrend: bool
    bins: int
    type: Any
    vlen: Any
    def set_window(self, value: ArrayLike) -> None: ...

class SignalSource(Block):
    """y = amplitude · wave + offset. A complex sine or cosine is exp(jφ). The square, triangle and sawtooth run from 0 to 1, and their imaginary part is a quarter of a period later."""
    def __init__(self, frequency: float, sample_rate: float, waveform: str = ..., amplitude: float = ..., offset: complex = ..., phase: float = ..., *, type: str | None = None, like_gnuradio: bool | None = None) -> None: ...
    frequency: float
    sample_rate: float
    waveform: str
    amplitude: float
    offset: complex
    phase: float
    type: Any
    like_gnuradio: Any
    def set_frequency(self, value: float) -> None: ...
    def set_sample_rate(self, value: float) -> None: ...
    def set_waveform(self, value: str) -> None: ...
    def set_amplitude(self, value: float) -> None: ...
    def set_offset(self, value: complex) -> None: ...
    def set_phase(self, value: float) -> None: ...

class SkipHead(Block):
    """Leaves out the first items of a stream, with their tags."""
    def __init__(self, items: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    items: int
    type: Any
    vlen: Any

class Snr(Block):
    """y = n · log₁₀(x₀ / x₁) + k: the ratio of a signal's power to the noise's, in decibels."""
    def __init__(self, n: float = ..., k: float = ..., floor: bool = ..., absolute: bool = ..., *, vlen: int | None = None) -> None: ...
    n: float
    k: float
    floor: bool
    absolute: bool
    vlen: Any
    def set_n(self, value: float) -> None: ...
    def set_k(self, value: float) -> None: ...

class SosFilter(Block):
    """An `iir_filter` as second-order sections in a row, which is accurate at any order."""
    def __init__(self, sections: ArrayLike, *, type: str | None = None, vlen: int | None = None) -> None: ...
    sections: Any
    type: Any
    vlen: Any
    def set_sections(self, value: ArrayLike) -> None: ...

class SpectralCorrelator(Block):
    """N times the magnitude of the circular correlation of each further input with the first, on vectors of N samples. An input that is delayed by d peaks at index ⌊N/2⌋ − d."""
    def __init__(self, size: int, inputs: int = ..., spectra: bool = ...) -> None: ...
    size: int
    inputs: int
    spectra: bool

class StreamToVector(Block):
    """Groups every `length` items into one."""
    def __init__(self, length: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    length: int
    type: Any
    vlen: Any

class StreamsToVector(Block):
    """Joins an item of each input into one vector."""
    def __init__(self, inputs: int, *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    type: Any
    vlen: Any

class Subtract(Block):
    """y = x₀ − x₁ − …"""
    def __init__(self, inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    inputs: int
    type: Any
    vlen: Any

class SubtractConst(Block):
    """y = x − k"""
    def __init__(self, k: ArrayLike, *, type: str | None = None, vlen: int | None = None) -> None: ...
    k: Any
    type: Any
    vlen: Any
    def set_k(self, value: ArrayLike) -> None: ...

class SwapBytes(Block):
    """Reverses the bytes of each item, which turns big-endian into little-endian and back."""
    def __init__(self, *, vlen: int | None = None) -> None: ...
    vlen: Any

class SymbolMapper(Block):
    """y[nD + k] = points[x[n] · D + k], for bytes x. A byte past the table gives zeros."""
    def __init__(self, points: ArrayLike, dimension: int = ..., output_type: str = ..., inputs: int = ...) -> None: ...
    points: Any
    dimension: int
    output_type: str
    inputs: int
    def set_points(self, value: ArrayLike) -> None: ...

class SymbolSync(Block):
    """Gives samples at the times of the symbols, by a timing error detector and a second-order loop. Further outputs give the error, the period, and the mean period."""
    def __init__(self, samples_per_symbol: float, detector: str = ..., loop_bw: float = ..., damping: float = ..., detector_gain: float = ..., gains: ArrayLike = ..., max_deviation: float = ..., outputs_per_symbol: int = ..., points: ArrayLike = ..., taps: ArrayLike = ..., phases: int = ..., timing: ArrayLike = ..., outputs: int = ..., *, type: str | None = None, period: float | None = None, like_gnuradio: bool | None = None) -> None: ...
    samples_per_symbol: float
    detector: str
    loop_bw: float
    damping: float
    detector_gain: float
    gains: Any
    max_deviation: float
    outputs_per_symbol: int
    points: Any
    taps: Any
    phases: int
    timing: Any
    outputs: int
    type: Any
    period: Any
    like_gnuradio: Any
    def set_samples_per_symbol(self, value: float) -> None: ...
    def set_loop_bw(self, value: float) -> None: ...
    def set_damping(self, value: float) -> None: ...
    def set_detector_gain(self, value: float) -> None: ...
    def set_gains(self, value: ArrayLike) -> None: ...
    def set_timing(self, value: ArrayLike) -> None: ...
    def set_period(self, value: float) -> None: ...

class Synthesizer(Block):
    """Interpolates each input by M, moves it up to its channel, and adds them all. The channels are numbered as in `channelizer`. Of two inputs for one channel, the later counts."""
    def __init__(self, channels: int, taps: ArrayLike, twofold: bool = ..., channel_map: ArrayLike = ..., inputs: int = ...) -> None: ...
    channels: int
    taps: Any
    twofold: bool
    channel_map: Any
    inputs: int
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_channel_map(self, value: ArrayLike) -> None: ...

class Threshold(Block):
    """y[n] is 1 if x[n] is above `high`, 0 if it is below `low`, and otherwise y[n − 1], for each sample of a vector alone."""
    def __init__(self, low: float, high: float, state: float = ..., *, vlen: int | None = None) -> None: ...
    low: float
    high: float
    state: float
    vlen: Any
    def set_low(self, value: float) -> None: ...
    def set_high(self, value: float) -> None: ...
    def set_state(self, value: float) -> None: ...

class ToComplex(Block):
    """Converts integer IQ: (v − 127.5) / 127.5 for cu8, v / 128 for cs8, and v / 32768 for cs16."""
    def __init__(self, type: str, normalize: bool = ..., scale_factor: float = ..., swap: bool = ..., vector_input: bool = ..., *, vlen: int | None = None) -> None: ...
    type: str
    normalize: bool
    scale_factor: float
    swap: bool
    vector_input: bool
    vlen: Any
    def set_scale_factor(self, value: float) -> None: ...
    def set_swap(self, value: bool) -> None: ...

class ToReal(Block):
    """y = x/scale, for integers x."""
    def __init__(self, type: str, scale: float = ..., *, vlen: int | None = None) -> None: ...
    type: str
    scale: float
    vlen: Any
    def set_scale(self, value: float) -> None: ...

class ToneDecoder(Block):
    """Names the CTCSS tone or the DCS code in an FM discriminator's output, ten times a second. Output 0 is the tone in hertz, and output 1 the code, such as 23 for D023N. Each is 0 if there is none. It knows the 50 standard tones and the 104 standard codes, and takes up to 0.4 s to name one. It computes on the CPU."""
    def __init__(self, sample_rate: float, level: float = ..., *, vlen: int | None = None) -> None: ...
    sample_rate: float
    level: float
    vlen: Any
    def set_level(self, value: float) -> None: ...

class ToneSquelch(Block):
    """Passes real samples while the latest whole stretch of `length` holds a tone, which is at least at `level` and as strong as its neighbours. Those are the next CTCSS tones, or else 2% away. To tell all 50 apart, the tone must also lie within 0.4 cycles of `frequency` over that stretch: by default 1.6 Hz. Fades and tags are as in `power_squelch`."""
    def __init__(self, sample_rate: float, frequency: float, level: float = ..., length: int = ..., ramp: int = ..., gate: bool = ..., *, vlen: int | None = None, like_gnuradio: bool | None = None) -> None: ...
    sample_rate: float
    frequency: float
    level: float
    length: int
    ramp: int
    gate: bool
    vlen: Any
    like_gnuradio: Any
    def set_frequency(self, value: float) -> None: ...
    def set_level(self, value: float) -> None: ...
    def set_ramp(self, value: int) -> None: ...
    def set_gate(self, value: bool) -> None: ...

class TranslatingFirFilter(Block):
    """y[m] = Σ h[k] · u[mD − k], where u[n] = x[n] · exp(−j2π(n + c)f/fs), and c is the filter's centre, (taps − 1)/2. Each sample of a vector is filtered alone."""
    def __init__(self, taps: ArrayLike, center_freq: float, sample_rate: float, decimation: int = ..., taps_type: str = ..., *, type: str | None = None, centred: bool | None = None, vlen: int | None = None) -> None: ...
    taps: Any
    center_freq: float
    sample_rate: float
    decimation: int
    taps_type: str
    type: Any
    centred: Any
    vlen: Any
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_center_freq(self, value: float) -> None: ...

class TunerBank(Block):
    """Many receivers on one stream, which share one FFT. Channel k is what `translating_fir_filter` gives for `frequencies[k]`. It is fastest with taps that are 105 dB down outside the output's band. Integers are scaled as by `to_complex`."""
    def __init__(self, taps: ArrayLike = ..., *, frequencies: ArrayLike | None = None, sample_rate: float | None = None, decimation: int | None = None, bandwidth: float | None = None, vector_output: bool | None = None, type: str | None = None) -> None: ...
    taps: Any
    frequencies: Any
    sample_rate: Any
    decimation: Any
    bandwidth: Any
    vector_output: Any
    type: Any
    def set_taps(self, value: ArrayLike) -> None: ...
    def set_frequencies(self, value: ArrayLike) -> None: ...
    def set_bandwidth(self, value: float) -> None: ...

class Valve(Block):
    """Passes its streams while it is open, and otherwise leaves their items and tags out."""
    def __init__(self, open: bool = ..., inputs: int = ..., *, type: str | None = None, vlen: int | None = None) -> None: ...
    open: bool
    inputs: int
    type: Any
    vlen: Any
    def set_open(self, value: bool) -> None: ...

class Vco(Block):
    """y[n] = A · exp(j · sensitivity · (x[0] + … + x[n − 1])/sample_rate), or its real part."""
    def __init__(self, sample_rate: float, sensitivity: float, amplitude: float = ..., output_type: str = ..., *, vlen: int | None = None) -> None: ...
    sample_rate: float
    sensitivity: float
    amplitude: float
    output_type: str
    vlen: Any
    def set_sensitivity(self, value: float) -> None: ...
    def set_amplitude(self, value: float) -> None: ...

class VectorToStream(Block):
    """Splits every item into `length`."""
    def __init__(self, length: int, output_vlen: int = ..., *, type: str | None = None) -> None: ...
    length: int
    output_vlen: int
    type: Any

class VectorToStreams(Block):
    """Gives each part of a vector to an output of its own."""
    def __init__(self, outputs: int, output_vlen: int = ..., *, type: str | None = None) -> None: ...
    outputs: int
    output_vlen: int
    type: Any

class XEngine(Block):
    """Sums x[a, p] · conj(x[b, q]) over T spectra, for every channel, antennas a ≥ b and polarizations p and q. With B = A(A + 1)/2, a sum is at index (f · B + a(a + 1)/2 + b) · P² + p · P + q of an output vector. Inputs 0 to A − 1 are the first polarization, and any further ones the second."""
    def __init__(self, antennas: int, channels: int, integration: int, polarizations: int = ..., format: str = ..., vector_input: bool = ...) -> None: ...
    antennas: int
    channels: int
    integration: int
    polarizations: int
    format: str
    vector_input: bool
