//! What the FFT block does to each frame.

use std::sync::Arc;

use crate::SampleType;

#[derive(Clone)]
pub(super) struct Fft {
    pub size: usize,
    pub forward: bool,
    /// Empty for none.
    pub window: Arc<[f32]>,
    pub input: SampleType,
    /// The transform's point `n` is input `n + input_shift`, and its bin `k` is output
    /// `k + output_shift`, both around the circle.
    pub input_shift: usize,
    pub output_shift: usize,
}

impl Fft {
    pub fn sizes(&self) -> (usize, usize) {
        (self.size * self.input.bytes(), self.size)
    }
}
