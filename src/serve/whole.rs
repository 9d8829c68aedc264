//! The input's own samples, for a client that asks for the input's rate and centre.
//!
//! A receiver would cut the band's edges, and would shift the samples by a fraction of their spacing.
//! A decoder that has only two samples for a bit, as for ADS-B, then gets other messages.

use crate::SampleType;

/// I and Q of complex samples. With no gain, rounding turns 8 bits into the same steps again.
pub(super) fn floats(sample_type: SampleType, samples: &[u8]) -> Vec<f32> {
    let unsigned = |byte: u8| (f32::from(byte) - 127.5) / 127.5;
    match sample_type {
        SampleType::Cu8 => samples.iter().map(|byte| unsigned(*byte)).collect(),
        SampleType::Cs8 => samples.iter().map(|byte| unsigned(byte ^ 0x80)).collect(),
        SampleType::Cs16 => {
            let numbers = samples.as_chunks().0.iter().map(|bytes| i16::from_ne_bytes(*bytes));
            numbers.map(|number| f32::from(number) / 32768.0).collect()
        }
        _ => bytemuck::pod_collect_to_vec(samples),
    }
}
