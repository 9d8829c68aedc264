//! Collects any number of spectra into a bounded number of rows and columns.

/// Once it has twice as many rows, it merges them in pairs.
const ROWS: usize = 512;
const COLUMNS: usize = 1024;

pub(super) struct Waterfall {
    bins: usize,
    decibels: bool,
    /// The sum of each column's power, and the spectra in that sum. A column has its largest bin.
    pub rows: Vec<(Vec<f64>, u64)>,
    spectra_in_a_row: u64,
    /// The start of a spectrum whose rest has not come.
    pending: Vec<u8>,
}

impl Waterfall {
    pub fn new(bins: usize, decibels: bool) -> Self {
        Self { bins, decibels, rows: Vec::new(), spectra_in_a_row: 1, pending: Vec::new() }
    }

    pub fn columns(&self) -> usize {
        self.bins.min(COLUMNS)
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let spectra = pending.chunks_exact(4 * self.bins);
        self.pending = spectra.remainder().into();
        spectra.for_each(|spectrum| self.add(spectrum.as_chunks().0));
    }

    fn add(&mut self, spectrum: &[[u8; 4]]) {
        let columns = self.columns();
        if self.rows.last().is_none_or(|(_, count)| *count == self.spectra_in_a_row) {
            if self.rows.len() == 2 * ROWS {
                let merge = |[a, b]: &[(Vec<f64>, u64); 2]| {
                    (a.0.iter().zip(&b.0).map(|(a, b)| a + b).collect(), a.1 + b.1)
                };
                self.rows = self.rows.as_chunks().0.iter().map(merge).collect();
                self.spectra_in_a_row *= 2;
            }
            self.rows.push((vec![0.0; columns], 0));
        }
        let Some((sums, count)) = self.rows.last_mut() else { return };
        *count += 1;
        for (column, sum) in sums.iter_mut().enumerate() {
            let bins = &spectrum[column * self.bins / columns..(column + 1) * self.bins / columns];
            let largest =
                f64::from(bins.iter().map(|bin| f32::from_ne_bytes(*bin)).fold(f32::MIN, f32::max));
            let power = if self.decibels { 10_f64.powf(largest / 10.0) } else { largest };
            *sum += power.clamp(0.0, 1e100);
        }
    }
}
