"""What Companion's stock blocks call the things that ours have."""

from __future__ import annotations

from typing import NamedTuple

from .filters import DESIGNS
from .parts import Entry, field

# Each row has the stock id, ours, and then:
#   stock=ours   a parameter's other id
#   stock:value  a stock parameter that ours lacks, and that must have this value
#   stock:*      one that only changes how the block is drawn
#   !ours:value  a parameter that the stock block lacks, with the value that it acts on
# Every other parameter has one id in both. Of two rows for an id, the first that fits is taken.
_TABLE = """
analog_agc_xx agc
analog_agc2_xx agc2
analog_agc3_xx agc3 type:complex
analog_am_demod_cf am_demod chan_rate=channel_rate
analog_ctcss_squelch_ff ctcss_squelch
analog_feedforward_agc_cc feedforward_agc num_samples=nsamples
analog_fm_deemph fm_deemph samp_rate=fs
analog_fm_preemph fm_preemph samp_rate=fs
analog_frequency_modulator_fc frequency_modulator
analog_nbfm_rx nbfm_rx
analog_nbfm_tx nbfm_tx
analog_pll_carriertracking_cc pll_carriertracking w=loop_bw
analog_pll_freqdet_cf pll_freqdet w=loop_bw
analog_pll_refout_cc pll_refout w=loop_bw
analog_pwr_squelch_xx pwr_squelch threshold=db
analog_quadrature_demod_cf quadrature_demod
analog_rail_ff rail
analog_sig_source_x sig_source samp_rate=sampling_freq freq=wave_freq amp=ampl showports:*
analog_simple_squelch_cc simple_squelch threshold=threshold_db
analog_wfm_rcv wfm_rcv
analog_wfm_tx wfm_tx
blocks_abs_xx abs type:float
blocks_add_const_vxx add_const const=k vlen:1
blocks_add_const_vxx add_const_v const=k vlen:*
blocks_add_xx add
blocks_char_to_float char_to_float
blocks_char_to_short char_to_short
blocks_complex_to_arg complex_to_arg
blocks_complex_to_float complex_to_float
blocks_complex_to_imag complex_to_imag
blocks_complex_to_interleaved_char complex_to_interleaved_char vector_output=vector
blocks_complex_to_interleaved_short complex_to_interleaved_short vector_output=vector
blocks_complex_to_mag complex_to_mag
blocks_complex_to_mag_squared complex_to_mag_squared
blocks_complex_to_magphase complex_to_magphase
blocks_complex_to_real complex_to_real
blocks_conjugate_cc conjugate
blocks_copy copy showports:*
blocks_deinterleave deinterleave num_streams=num_outputs
blocks_delay delay num_ports=num_inputs showports:*
blocks_divide_xx divide
blocks_endian_swap endian_swap type:complex !item_size_bytes:8
blocks_endian_swap endian_swap type:s32 !item_size_bytes:4
blocks_endian_swap endian_swap type:s16 !item_size_bytes:2
blocks_float_to_char float_to_char
blocks_float_to_complex float_to_complex
blocks_float_to_int float_to_int
blocks_float_to_short float_to_short
blocks_int_to_float int_to_float
blocks_integrate_xx integrate
blocks_interleave interleave num_streams=num_inputs
blocks_interleaved_char_to_complex interleaved_char_to_complex
blocks_interleaved_short_to_complex interleaved_short_to_complex
blocks_keep_m_in_n keep_m_in_n
blocks_keep_one_in_n keep_one_in_n
blocks_magphase_to_complex magphase_to_complex
blocks_moving_average_xx moving_average
blocks_multiply_conjugate_cc multiply_conjugate
blocks_multiply_const_vxx multiply_const const=k vlen:1
blocks_multiply_const_vxx multiply_const_v const=k vlen:*
blocks_multiply_const_xx multiply_const const=k
blocks_multiply_matrix_xx multiply_matrix
blocks_multiply_xx multiply
blocks_mute_xx mute
blocks_nlog10_ff nlog10
blocks_repeat repeat interp=repeat
blocks_rms_xx rms
blocks_rotator_cc rotator tag_inc_update=tag_inc_updates
blocks_selector selector showports:*
blocks_short_to_char short_to_char
blocks_short_to_float short_to_float
blocks_skiphead skiphead num_items=nitems_to_skip
blocks_stream_to_vector stream_to_vector num_items=nitems_per_block
blocks_streams_to_vector streams_to_vector num_streams=nstreams
blocks_sub_xx sub
blocks_threshold_ff threshold low=lo high=hi init=initial_state
blocks_uchar_to_float uchar_to_float
blocks_vco_c vco samp_rate=sampling_rate !type:c
blocks_vco_f vco samp_rate=sampling_rate !type:f
blocks_vector_to_stream vector_to_stream num_items=nitems_per_block
blocks_vector_to_streams vector_to_streams num_streams=nstreams
channels_channel_model channel_model freq_offset=frequency_offset seed=noise_seed
dc_blocker_xx dc_blocker length=D
digital_binary_slicer_fb binary_slicer
digital_chunks_to_symbols_xx chunks_to_symbols in_type:byte out_type=type dimension=D \
    num_ports=num_inputs
digital_clock_recovery_mm_xx clock_recovery_mm
digital_constellation_decoder_cb constellation_decoder
digital_constellation_receiver_cb constellation_receiver showports:*
digital_costas_loop_cc costas_loop w=loop_bw
digital_diff_decoder_bb diff_decoder coding:digital.DIFF_DIFFERENTIAL \
    !nrzi:digital.DIFF_DIFFERENTIAL
digital_diff_decoder_bb diff_decoder coding:digital.DIFF_NRZI modulus:* \
    !nrzi:digital.DIFF_NRZI !modulus:2
digital_diff_encoder_bb diff_encoder coding:digital.DIFF_DIFFERENTIAL \
    !coding:digital.DIFF_DIFFERENTIAL
digital_diff_encoder_bb diff_encoder coding:digital.DIFF_NRZI modulus:* \
    !coding:digital.DIFF_NRZI !modulus:2
digital_diff_phasor_cc diff_phasor
digital_fll_band_edge_cc fll_band_edge type:cc w=bandwidth
digital_ofdm_cyclic_prefixer ofdm_cyclic_prefixer cp_len=output_size rolloff=rolloff_len \
    tagname=len_tag_key
digital_pfb_clock_sync_xxx pfb_clock_sync max_dev=max_rate_deviation
digital_symbol_sync_xx symbol_sync ted_type=detector_type constellation=slicer \
    damping=damping_factor max_dev=max_deviation resamp_type=interp_type nfilters=n_filters \
    pfb_mf_taps=taps
fft_filter_xxx fft_filter decim=decimation
fft_vxx fft_v
fir_filter_xxx fir_filter decim=decimation
freq_xlating_fft_filter_ccc freq_xlating_fft_filter
freq_xlating_fir_filter_xxx freq_xlating_fir_filter decim=decimation samp_rate=sampling_freq
hilbert_fc hilbert num_taps=ntaps win=window beta=param
iir_filter_xxx iir_filter
interp_fir_filter_xxx interp_fir_filter interp=interpolation
mmse_resampler_xx mmse_resampler
pfb_arb_resampler_xxx pfb_arb_resampler rrate=rate nfilts=flt_size
pfb_channelizer_ccf pfb_channelizer nchans=numchans osr=oversample_rate ch_map=channel_map \
    bus_structure_source:* bus_conns:*
pfb_synthesizer_ccf pfb_synthesizer connections=num_inputs ch_map=channel_map \
    bus_structure_sink:* bus_conns:*
rational_resampler_xxx rational_resampler interp=interpolation decim=decimation fbw=fractional_bw
single_pole_iir_filter_xx single_pole_iir_filter
""" + "".join(f"{design}_filter {design}_filter\n" for design in DESIGNS)


class Row(NamedTuple):
    stock: str
    ours: str
    renamed: dict[str, str]
    # Each with the value that it must have, or `*`.
    only_stock: dict[str, str]
    only_ours: dict[str, str]


def _row(line: str) -> Row:
    stock, ours, *words = line.split()
    row = Row(stock, f"clradio_{ours}", {}, {}, {})
    for word in words:
        table = row.renamed if "=" in word else row.only_ours if "!" in word else row.only_stock
        name, value = word.lstrip("!").replace("=", ":").split(":")
        table[name] = value
    return row


ROWS = [_row(line) for line in _TABLE.strip().splitlines()]


def guarded(definition: Entry) -> Entry:
    """Adds the stock ids that it lacks. Companion would drop their values, and now refuses them."""
    own, fields, checks = {each["id"] for each in definition["parameters"]}, [], []
    rows = (row for row in ROWS if row.ours == definition["id"])
    for stock, ours in {k: v for row in rows for k, v in row.renamed.items()}.items():
        if stock not in own:
            fields.append(
                field(stock, "raw", "None", hide=f"${{ 'all' if {stock} is None else 'none' }}")
            )
            advice = f"move the value of {stock} to {ours} and enter None, or use clradio convert"
            checks.append(f"${{ {stock} is None or not '{advice}' }}")
    return definition | {
        "parameters": definition["parameters"] + fields,
        "asserts": definition["asserts"] + checks,
    }
