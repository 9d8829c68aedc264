//! The spike that most radios have at 0 Hz. It must open no squelch, and spoil no signal beside it.

use std::ops::Range;

use num_complex::Complex32;

/// The cells to each side of 0 Hz that the spike fills, and those that its skirts may reach.
const CORE: usize = 2;
const SKIRT: usize = 48;
/// The cells beyond a skirt on which the noise is measured.
const BEYOND: usize = 8;
/// The frames over which the offset is averaged.
const MEMORY: f32 = 128.0;

/// The frames after which the offset is known.
const KNOWN: f32 = 3.0;

/// The frames at the start whose motion is taken for the radio's own.
const FIRST_FRAMES: usize = 8;
/// A signal moves by so many times the usual, and by this share of the core's power.
const MOVING: (f32, f32) = (8.0, 0.05);
/// The skirts of a step or of a drift are below this share of the power of the mean's change.
const SKIRT_HEIGHT: f32 = 0.1;

/// Tells a signal at 0 Hz from an offset. No transmitter is right on the radio's frequency, so its
/// carrier turns from frame to frame, or isn't constant within one.
#[derive(Default)]
struct Motion {
    /// The previous frame's mean, with the offset.
    mean: Complex32,
    /// The lower quartile of the motion with no signal, and the frames so far.
    usual: f32,
    frames: usize,
    /// The frames in a row that were not constant, and those whose mean has changed.
    runs: [usize; 2],
}

impl Motion {
    /// A step of the offset lies in up to two frames, and changes the mean of three.
    fn is_signal(&self) -> bool {
        self.runs[0] > 2 || self.runs[1] > 3
    }

    /// Takes the core's power, what of it is not constant, and the power of the mean's change.
    /// Noise beats with what is left of the offset, and spreads the second to both sides of 0.
    fn hear(&mut self, core: f32, powers: [f32; 2]) {
        let sum = powers[0].abs() + powers[1];
        let least = (MOVING.0 * self.usual).max(MOVING.1 * core);
        self.frames = self.frames.saturating_add(usize::from(sum > 0.0));
        if self.frames <= FIRST_FRAMES {
            // The first frame has no mean before it.
            self.usual = if self.frames > 1 { self.usual.max(sum) } else { 0.0 };
            return;
        }
        for (run, power) in self.runs.iter_mut().zip(powers) {
            *run = if power > least { run.saturating_add(1) } else { 0 };
        }
        self.usual *= match (self.is_signal(), sum > self.usual) {
            (true, _) => 1.0005,
            (false, true) => 1.02,
            (false, false) if sum > 0.0 => 0.94,
            (false, false) => 1.0,
        };
    }
}

/// Tells a station from an offset by its speech, where its carrier hardly moves or was on from the
/// start. It compares the cells near 0 Hz with those further out, which cancels a change of gain.
#[derive(Default)]
struct Sidebands {
    /// The usual ratio of the two powers, and the frames in that mean.
    usual: f32,
    frames: f32,
    /// A cumulative sum of the ratio's excess, which never falls below 0.
    evidence: f32,
}

impl Sidebands {
    /// The cells to each side that speech fills most, which reach about 1.4 kHz.
    const NEAR: usize = 12;
    /// Noise alone is seldom so far above the usual ratio.
    const EXCESS: f32 = 1.35;
    /// A step of the offset or a spark spoils up to three frames, so the evidence needs four.
    const FRAMES: f32 = 3.5;
    const MOST_IN_A_FRAME: f32 = 0.3;

    fn is_signal(&self) -> bool {
        self.evidence > Self::FRAMES
    }

    fn hear(&mut self, cells: &[f32], zero: usize) {
        let mean = |distances: Range<usize>| {
            let below = cells[..zero].iter().rev().take(distances.end).skip(distances.start);
            let above = cells[zero..].iter().take(distances.end).skip(distances.start);
            below.chain(above).sum::<f32>() / distances.len() as f32
        };
        let ratio = mean(CORE..Self::NEAR) / mean(2 * Self::NEAR..SKIRT);
        if !ratio.is_finite() {
            return;
        }
        if self.frames >= FIRST_FRAMES as f32 {
            let excess = (ratio / self.usual.max(1.0) - Self::EXCESS) / Self::MOST_IN_A_FRAME;
            self.evidence = (self.evidence + excess.min(1.0)).clamp(0.0, Self::FRAMES + 2.0);
        }
        if self.evidence > 1.0 {
            self.usual *= 1.0005;
        } else {
            self.frames = (MEMORY / 2.0).min(self.frames + 1.0);
            let limit = if self.frames > 1.0 { 2.0 * self.usual.max(1.0) } else { ratio };
            self.usual += (ratio.min(limit) - self.usual) / self.frames;
        }
    }
}

/// What the receivers around 0 Hz have heard in a frame.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Centre {
    Quiet,
    Busy,
    /// A signal is on the spike, or an AM station's strongest line, which may be its carrier.
    Carrier,
}

#[derive(Default)]
pub(super) struct Spike {
    /// The input's constant offset, which is taken off each frame.
    pub offset: Complex32,
    /// The frames in that mean.
    frames: f32,
    /// The power that the core still has while the centre is quiet, and the frames in that mean.
    rest: (f32, f32),
    /// The core's power in the latest frame.
    pub core: f32,
    motion: Motion,
    sidebands: Sidebands,
}

impl Spike {
    /// Takes the spike out of the cells' powers, unless a signal is there. The cell `zero` starts at
    /// 0 Hz. Returns the power that it has taken out beyond the usual.
    ///
    /// An offset that wanders or steps, as it does with the gain, has skirts that fall with the
    /// square of the frequency. The first cell beside the core tells their height.
    pub fn remove(&mut self, cells: &mut [f32], zero: usize, mean: Complex32) -> f32 {
        self.core = cells[zero.saturating_sub(CORE)..zero + CORE].iter().sum();
        if !(mean.norm_sqr() + self.core).is_finite() {
            return 0.0;
        }
        let earlier = std::mem::replace(&mut self.motion.mean, mean + self.offset);
        let change = (self.motion.mean - earlier).norm_sqr();
        self.motion.hear(self.core, [self.core - mean.norm_sqr(), change]);
        self.sidebands.hear(cells, zero);
        if self.is_signal() {
            return 0.0;
        }
        let ((below, above), most) = (cells.split_at_mut(zero), SKIRT_HEIGHT * change);
        remove_side(&mut Vec::from_iter(below.iter_mut().rev().take(SKIRT + BEYOND)), most);
        remove_side(&mut Vec::from_iter(above.iter_mut().take(SKIRT + BEYOND)), most);
        (self.core - 4.0 * self.rest.0).max(0.0)
    }

    fn is_signal(&self) -> bool {
        self.motion.is_signal() || self.sidebands.is_signal()
    }

    /// Takes the mean of the latest frame. A signal counts only until there has been a quiet time,
    /// since its carrier may lie at 0 Hz. The band's floor has changed by the factor `step`.
    pub fn learn(&mut self, mean: Complex32, centre: Centre, step: f32) {
        self.motion.usual *= step;
        // A radio's own noise near 0 Hz doesn't follow its gain.
        if step != 1.0 {
            self.sidebands = Sidebands::default();
        }
        let centre = if self.is_signal() { Centre::Carrier } else { centre };
        let counts = centre == Centre::Quiet || (centre == Centre::Busy && self.rest.1 < KNOWN);
        if !counts || !(mean.norm() + self.core).is_finite() {
            return;
        }
        if centre == Centre::Quiet && self.frames >= KNOWN {
            self.rest.1 = MEMORY.min(self.rest.1 + 1.0);
            self.rest.0 += (self.core - self.rest.0) / self.rest.1;
        }
        self.frames = MEMORY.min(self.frames + 1.0);
        self.offset += mean / self.frames;
    }
}

/// `cells` run outwards from 0 Hz. A real input has none below it. The skirt is at `most` so high.
fn remove_side(cells: &mut [&mut f32], most: f32) {
    let Some((skirt, beyond)) = cells.split_at_mut_checked(SKIRT) else { return };
    let (noise, height) =
        (beyond.iter().map(|cell| **cell).sum::<f32>() / BEYOND as f32, *skirt[CORE]);
    for (distance, cell) in skirt.iter_mut().enumerate() {
        let own = **cell
            - 2.0 * height.min(most) * ((CORE as f32 + 0.5) / (distance as f32 + 0.5)).powi(2);
        **cell = if distance < CORE { noise.min(height) } else { own.max(cell.min(noise)) };
    }
}
