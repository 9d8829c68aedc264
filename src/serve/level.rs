//! Brings one receiver's samples to a level that suits 8 bits, and rounds them.
//!
//! The gain stays as it is for as long as it can, since decoders measure amplitudes. A frame's peak is
//! known before its first sample is rounded, so the gain can fall before that would clip.

/// Of full scale: no I or Q is larger than the first, and a new gain brings the peak to the second.
const CEILING: f32 = 0.98;
const TARGET: f32 = 0.5;
/// The gain rises once it has been too low by this factor for so many seconds. That bridges the pauses
/// within a message, and little more, since a faint sender may follow a strong one at once.
const HOLD: (f32, f32) = (1.4, 0.1);
/// The seconds that it waits instead where the signal nearly clips at the most gain, since each change
/// within a message may spoil that.
const LONG_HOLD: f32 = 0.5;
/// The decibels in a second by which the gain then rises.
const RECOVERY: f32 = 300.0;
/// The most gain, in decibels. More would bring up what the receiver's filter has stopped.
pub(super) const MOST_GAIN: f32 = 100.0;
/// The frames after a change in which the gain follows at once. The first ones may hold a click.
const SETTLING: u8 = 3;

fn factor(decibels: f32) -> f32 {
    10_f32.powf(decibels / 20.0)
}

pub(super) struct Level {
    /// The gain that it takes unless that would clip.
    most: f32,
    is_manual: bool,
    /// The gain that it keeps even where a sample clips.
    least: f32,
    /// It is `None` before the first frame.
    gain: Option<f32>,
    /// The seconds for which the gain has been too low.
    low: f32,
    settling: u8,
}

impl Level {
    /// With no gain in decibels, it is automatic.
    pub fn new(decibels: Option<f32>) -> Self {
        Self {
            most: factor(decibels.unwrap_or(MOST_GAIN)),
            is_manual: decibels.is_some(),
            least: 0.0,
            gain: None,
            low: 0.0,
            settling: SETTLING,
        }
    }

    /// For an input of 8 bits, whose faint signals would lose bits below their own level. At that
    /// level a sample clips only where the radio is at its limit too.
    pub fn for_bytes(self) -> Self {
        Self { least: self.most.min(1.0), ..self }
    }

    /// Turns a frame of so many seconds into as many bytes as it has floats. A frame that is not
    /// finite changes neither the bytes nor the gain.
    pub fn round(&mut self, x: &[f32], seconds: f32, bytes: &mut [u8]) {
        // Positive floats have the order of their bits, and integers are compared in vectors.
        let peak = x.iter().map(|x| x.abs().to_bits().cast_signed()).fold(0, i32::max);
        let peak = f32::from_bits(peak.cast_unsigned());
        if !peak.is_finite() {
            return;
        }
        let (first, last) = self.gains(peak, seconds);
        // A change must be over before the first sample that the earlier gain would clip.
        let clipping = || x.iter().position(|x| x.abs() * first > CEILING).unwrap_or(x.len());
        let ramp = if first == last { 0 } else { clipping() / 2 * 2 };
        for (n, (byte, x)) in bytes.iter_mut().zip(&x[..ramp]).enumerate() {
            let share = (n / 2 * 2) as f32 / ramp as f32;
            *byte = rounded(x * (first * (1.0 - share) + last * share));
        }
        bytes[ramp..].iter_mut().zip(&x[ramp..]).for_each(|(byte, x)| *byte = rounded(x * last));
    }

    /// The gains at the start and at the end of a frame with this peak.
    fn gains(&mut self, peak: f32, seconds: f32) -> (f32, f32) {
        let wanted = if peak * self.most <= CEILING { self.most } else { TARGET / peak };
        let wanted = wanted.max(self.least);
        let gain = self.gain.unwrap_or(wanted);
        let is_low = wanted > gain * HOLD.0 || (wanted == self.most && gain < wanted);
        self.low = if is_low { self.low + seconds } else { 0.0 };
        let has_room = peak * self.most <= TARGET;
        let hold = if wanted == self.most && !has_room { LONG_HOLD } else { HOLD.1 };
        let may_return = self.is_manual && has_room;
        let next = if self.settling > 0 || may_return || peak * gain > CEILING {
            wanted
        } else if self.low > hold {
            wanted.min(gain * factor(RECOVERY * seconds))
        } else {
            gain
        };
        (self.gain, self.settling) = (Some(next), self.settling.saturating_sub(1));
        (gain, next)
    }
}

/// Adding 1.5 · 2²³ leaves the nearest integer in a float's lowest bits,
/// which is several times faster than a cast.
#[inline(always)]
fn rounded(x: f32) -> u8 {
    (x.clamp(-1.0, 1.0) * 127.5 + 127.5 + 12_582_912.0).to_bits() as u8
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The largest distance from zero in each frame, for frames of 25 ms with these amplitudes.
    fn peaks(mut level: Level, amplitudes: impl Iterator<Item = f32>) -> Vec<f32> {
        let frame = |amplitude: f32| {
            // The signal starts in mid-frame.
            let x =
                Vec::from_iter((0..400).map(|n| amplitude * (n as f32).sin() * f32::from(n > 99)));
            let mut bytes = [0; 400];
            level.round(&x, 0.025, &mut bytes);
            for (x, byte) in x.iter().zip(bytes) {
                assert!(
                    x * (f32::from(byte) - 127.5) >= -1e-3 * amplitude.max(1.0) || byte / 2 == 64
                );
                assert!((2..=253).contains(&byte));
            }
            bytes.iter().map(|byte| (f32::from(*byte) - 127.5).abs()).fold(0.0, f32::max)
        };
        amplitudes.map(frame).collect()
    }

    #[test]
    fn a_burst_never_clips_and_the_gain_returns_after_it() {
        let amplitudes = (0..50).map(|n| if (10..20).contains(&n) { 1.0 } else { 1e-3 });
        let peaks = peaks(Level::new(None), amplitudes);
        assert!(peaks[..20].iter().all(|peak| (63.0..65.0).contains(peak)), "{peaks:?}");
        assert!(peaks[20..23].iter().all(|peak| *peak < 1.0), "{peaks:?}");
        assert!(peaks[32..].iter().all(|peak| (45.0..65.0).contains(peak)), "{peaks:?}");
    }

    #[test]
    fn a_manual_gain_holds_except_where_it_would_clip() {
        let amplitudes = (0..80).map(|n| if n == 10 { 0.5 } else { 0.07 });
        let peaks = peaks(Level::new(Some(20.0)), amplitudes);
        assert_eq!([peaks[0], peaks[9], peaks[10], peaks[79]], [89.5, 89.5, 63.5, 89.5]);
    }

    #[test]
    fn a_signal_at_the_ceiling_changes_a_manual_gain_only_once() {
        let amplitudes = (0..60).map(|n| if n % 10 == 5 { 0.1 } else { 0.09 });
        let peaks = peaks(Level::new(Some(20.0)), amplitudes);
        assert!(peaks[6..].iter().all(|peak| (57.0..64.0).contains(peak)), "{peaks:?}");
    }
}
