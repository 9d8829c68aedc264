//! The numbers that suit one device better than another. `clradio tune` finds them, and they are
//! kept on disk. Any of them gives the same output, to rounding.

use std::collections::BTreeMap;
use std::ops::Index;

use super::cache::Entry;
use super::info::Info;
use super::{Device, Transfer};
use crate::{Error, Result};

macro_rules! knobs {
    ($($(#[$doc:meta])* $knob:ident $name:literal = $choices:expr;)*) => {
        /// One of those numbers.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Knob {
            $($(#[$doc])* $knob,)*
        }

        impl Knob {
            /// Each, in the order of their declaration.
            pub const ALL: &[Self] = &[$(Self::$knob),*];

            /// As it is kept and shown.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The values that it may have. The first is for a device that has not been tuned.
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
    /// The elements for each of them.
    FormulaRun "formula_run" = [4, 1, 16];
    /// The most work items in a group of an FFT.
    FftGroup "fft_group" = [256, 128, 512, 64];
    /// Its largest butterfly but for a prime, whose points live in one work item's registers.
    FftRadix "fft_radix" = [16, 8, 32];
    /// The fewest neighbouring columns that a group takes in a strided stage.
    FftColumns "fft_columns" = [4, 16];
    /// The most work items in a group of the direct form of a filter.
    DirectGroup "direct_group" = [256, 64];
    /// The outputs for each of them. An odd count spreads them over the memory banks.
    DirectRun "direct_run" = [5, 9, 15, 3];
    /// The most KiB of their tile. More leave a GPU fewer groups to switch between.
    DirectTile "direct_tile_kib" = [32, 16, 48];
    /// The multiply-adds for each input sample at which overlap-save costs as much as that form.
    BreakEven "break_even" = [160, 320, 80];
    /// The most work items in a group of overlap-save.
    OverlapGroup "overlap_group" = [256, 512, 128];
    /// The lengths of its filter that a frame should hold.
    OverlapFrame "overlap_frame" = [8, 4, 16];
    /// The most work items in a group of a resampler.
    BankGroup "bank_group" = [256, 64];
    /// The outputs for each of them, where those can share their taps.
    BankRun "bank_run" = [4, 8, 16, 2];
    /// The MiB of a batch, which should hide the overhead of a call, a transfer and waking threads.
    Batch "batch_mib" = [8, 2, 16];
    /// With 1, samples take the other path than the device's kind of memory suggests.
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
    /// That of a device that has not been tuned.
    pub const USUAL: Self = Self([0; Knob::ALL.len()]);

    /// Any other value than one of the knob's choices stands for the first.
    #[must_use]
    pub fn with(mut self, knob: Knob, value: usize) -> Self {
        self.0[knob as usize] =
            knob.choices().iter().position(|it| *it == value).unwrap_or(0) as u8;
        self
    }

    /// The values that are not the usual ones, by name.
    pub fn changes(&self) -> BTreeMap<&'static str, usize> {
        let changed = Knob::ALL.iter().filter(|knob| self[**knob] != Self::USUAL[**knob]);
        changed.map(|knob| (knob.name(), self[*knob])).collect()
    }

    fn entry(info: &Info) -> Entry {
        Entry::new(info, "tuning")
    }

    /// What another release has kept counts as far as this one knows it.
    pub(super) fn kept_for(info: &Info) -> Self {
        let text = String::from_utf8(Self::entry(info).read().unwrap_or_default());
        let line = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((*Knob::ALL.iter().find(|knob| knob.name() == name)?, value.parse().ok()?))
        };
        let lines = text.as_deref().unwrap_or_default().lines().filter_map(line);
        lines.fold(Self::USUAL, |all, (knob, value)| all.with(knob, value))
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
    pub fn tuning(&self) -> Tuning {
        self.tuning
    }

    /// The same device, for blocks that are made with other numbers.
    #[must_use]
    pub fn tuned(&self, tuning: Tuning) -> Self {
        let transfer = tuning.transfer(self.context.is_discrete());
        Self { tuning, transfer, ..self.clone() }
    }

    /// Has later processes open it with this tuning.
    pub fn keep_tuning(&self) -> Result<()> {
        let line = |(name, value)| format!("{name} {value}\n");
        let text: String = self.tuning.changes().into_iter().map(line).collect();
        Tuning::entry(&self.context.opencl()?.info).write(text.as_bytes()).map_err(|error| {
            Error::invalid(format!("the tuning cannot be kept: {error}; set CLRADIO_CACHE_DIR"))
        })
    }
}
