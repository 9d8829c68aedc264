//! The samples of one output that have been made, but may still get tags.

use std::collections::VecDeque;

use clradio_blocks::{DeviceArray, Download};

/// The same samples, in the forms that the output's readers want.
pub(super) struct Stretch {
    pub array: Option<DeviceArray>,
    pub download: Option<Download>,
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Backlog {
    stretches: VecDeque<Stretch>,
    /// The bytes that have left.
    pub passed: u64,
}

impl Backlog {
    pub fn push(&mut self, stretch: Stretch) {
        self.stretches.push_back(stretch);
    }

    /// The next stretch, if it ends by the stream's byte `end`, or with `cut` its part that does.
    pub fn pop(&mut self, end: u64, cut: bool) -> Option<Stretch> {
        let most = usize::try_from(end.saturating_sub(self.passed)).unwrap_or(usize::MAX);
        let stretch = match self.stretches.pop_front_if(|first| first.bytes <= most) {
            Some(whole) => whole,
            None => {
                let first = self.stretches.front_mut().filter(|_| cut && most > 0)?;
                let array = first.array.as_mut().map(|array| array.split_to(most));
                let bytes = array.as_ref().map_or(most, DeviceArray::bytes);
                let download = first.download.as_mut().map(|download| download.split_to(bytes));
                first.bytes -= bytes;
                self.stretches.pop_front_if(|first| first.bytes == 0);
                Stretch { array, download, bytes }
            }
        };
        self.passed += stretch.bytes as u64;
        Some(stretch)
    }
}
