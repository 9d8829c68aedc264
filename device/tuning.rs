//! Tuning parameters, whose best values depend on the device. `clradio tune` finds them, and they
//! are cached on disk. Every choice gives the same output, to rounding.

use std::collections::BTreeMap;
use std::ops::Index;

use super::cache::Entry;
use super::info::{Info, Maker};
use super::{Device, Transfer};
use crate::{Error, Result};

macro_rules! knobs {
    ($($(#[$doc:meta])* $knob:ident $name:literal = $choices:expr;)*) => {
        /// A tuning parameter.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Knob {
            $($(#[$doc])* $knob,)*
        }

        impl Knob {
            /// All knobs, in the order of their declaration.
            pub const ALL: &[Self] = &[$(Self::$knob),*];

            /// The knob's name in the cache and in reports.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The allowed values. The first suits most devices.
            pub fn choices(self) -> &'static [usize] {
                match self {
                    $(Self::$knob => &$choices,)*
                }
            }
        }
    };
}

knobs! {
    /// The work items in a group of an element-wise kernel.
    FormulaGroup "formula_group" = [256, 64, 1024];
    /// The elements per work item of an element-wise kernel.
    FormulaRun "formula_run" = [4, 1, 16];
    /// The most work items in a group of an FFT.
    FftGroup "fft_group" = [256, 128, 512, 64];
    /// An FFT's largest radix, apart from primes, and unless a work item holds more points anyway. A
    /// butterfly lives in one work item's registers.
    FftRadix "fft_radix" = [16, 8, 32];
    /// The most FFT points in a work item's registers, where more save a pass through global
    /// memory.
    FftPoints "fft_points" = [32, 64, 16];
    /// The fewest neighbouring columns that a group takes in a strided stage.
    FftColumns "fft_columns" = [4, 16];
    /// The most work items in a group of the direct form of a filter.
    DirectGroup "direct_group" = [256, 64];
    /// The outputs per work item of the direct form. An odd count avoids bank conflicts.
    DirectRun "direct_run" = [11, 5, 15, 9];
    /// The direct form's most local memory, in KiB. More leaves a GPU fewer groups to switch
    /// between.
    DirectTile "direct_tile_kib" = [32, 16, 48];
    /// The multiply-adds per input sample at which overlap-save costs as much as the direct form.
    BreakEven "break_even" = [160, 320, 80];
    /// The most work items in a group of overlap-save.
    OverlapGroup "overlap_group" = [256, 512, 128];
    /// The length of an overlap-save frame, in filter lengths.
    OverlapFrame "overlap_frame" = [8, 4, 16];
    /// The most work items in a group of a resampler.
    BankGroup "bank_group" = [256, 64];
    /// The blocks of outputs per work item of a resampler. They share their taps.
    BankRows "bank_rows" = [2, 1, 4];
    /// A resampler's most local memory, in KiB.
    BankTile "bank_tile_kib" = [32, 48];
    /// The MiB of a batch, which should hide the overhead of a call, a transfer and waking threads.
    Batch "batch_mib" = [8, 2, 16];
    /// With 1, a discrete card uses mapped transfers, and unified memory uses staged ones.
    OtherPath "other_path" = [0, 1];
}

/// A value for each [`Knob`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning([u8; Knob::ALL.len()]);

impl Index<Knob> for Tuning {
    type Output = usize;

    fn index(&self, knob: Knob) -> &usize {
        &knob.choices()[usize::from(self.0[knob as usize])]
    }
}

impl Tuning {
    /// The first choice of every knob.
    pub const USUAL: Self = Self([0; Knob::ALL.len()]);

    /// Sets one knob. A value that is not among its choices selects the first.
    #[must_use]
    pub fn with(mut self, knob: Knob, value: usize) -> Self {
        self.0[knob as usize] =
            knob.choices().iter().position(|it| *it == value).unwrap_or(0) as u8;
        self
    }

    /// The tuning of a device that has not been tuned.
    fn usual_for(info: &Info) -> Self {
        // OpenCL doesn't tell how many registers a work item can have. NVIDIA's and AMD's have 255.
        // Intel's have 64 at a SIMD width of 16, and those of other small GPUs have no more.
        let usual = match (info.kind, info.maker) {
            ("gpu", Some(Maker::Nvidia)) => Self::USUAL.with(Knob::FftPoints, 64),
            ("gpu", Some(Maker::Intel) | None) => Self::USUAL
                .with(Knob::FftPoints, 16)
                .with(Knob::FftRadix, 8)
                .with(Knob::DirectRun, 5),
            _ => Self::USUAL,
        };
        usual.with(Knob::OtherPath, usize::from(info.maps_are_slow.get() == Some(&true)))
    }

    fn entry(info: &Info) -> Entry {
        Entry::new(info, "tuning")
    }

    /// The tuning cached on disk. Unknown knobs and values, as from another release, are ignored.
    pub(super) fn kept_for(info: &Info) -> Self {
        let text = String::from_utf8(Self::entry(info).read().unwrap_or_default());
        let line = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((*Knob::ALL.iter().find(|knob| knob.name() == name)?, value.parse().ok()?))
        };
        let lines = text.as_deref().unwrap_or_default().lines().filter_map(line);
        let known = lines.filter(|(knob, value)| knob.choices().contains(value));
        known.fold(Self::usual_for(info), |all, (knob, value)| all.with(knob, value))
    }

    pub(super) fn transfer(&self, is_discrete: bool) -> Transfer {
        if is_discrete == (self[Knob::OtherPath] == 0) {
            Transfer::Staged
        } else {
            Transfer::Mapped
        }
    }
}

#[doc(hidden)]
impl Device {
    /// The value of each knob for this device.
    pub fn tuning(&self) -> Tuning {
        self.tuning
    }

    /// The same device, with another tuning for the blocks that are made on it.
    #[must_use]
    pub fn tuned(&self, tuning: Tuning) -> Self {
        let transfer = tuning.transfer(self.context.is_discrete());
        Self { tuning, transfer, ..self.clone() }
    }

    /// The same device, as it is before any tuning.
    #[must_use]
    pub fn untuned(&self) -> Self {
        self.tuned(
            self.context.driver.as_ref().map_or(Tuning::USUAL, |it| Tuning::usual_for(&it.info)),
        )
    }

    /// The knobs that differ from the device's untuned values, by name.
    pub fn tuning_changes(&self) -> BTreeMap<&'static str, usize> {
        let (tuning, usual) = (self.tuning, self.untuned().tuning);
        let changed = Knob::ALL.iter().filter(|knob| tuning[**knob] != usual[**knob]);
        changed.map(|knob| (knob.name(), tuning[*knob])).collect()
    }

    /// Saves this tuning on disk, so that later processes open the device with it.
    pub fn save_tuning(&self) -> Result<()> {
        let line = |(name, value)| format!("{name} {value}\n");
        let text: String = self.tuning_changes().into_iter().map(line).collect();
        Tuning::entry(&self.context.opencl()?.info).write(text.as_bytes()).map_err(|error| {
            Error::invalid(format!("the tuning cannot be kept: {error}; set CLRADIO_CACHE_DIR"))
        })
    }
}
