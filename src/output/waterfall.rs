//! Collects any number of spectra into a bounded number of rows and columns.

use super::ruler::Ruler;

/// Once it has twice as many rows, it merges them in pairs.
const ROWS: usize = 512;

#[derive(Clone)]
pub(super) struct Waterfall {
    pub ruler: Ruler,
    decibels: bool,
    /// The sum of each column's power, and the spectra in that sum. A column has its largest bin.
    pub rows: Vec<(Vec<f64>, u64)>,
    spectra_in_a_row: u64,
    /// The start of a spectrum whose rest has not come.
    pending: Vec<u8>,
}

impl Waterfall {
    pub fn new(ruler: Ruler, decibels: bool) -> Self {
        Self { ruler, decibels, rows: Vec::new(), spectra_in_a_row: 1, pending: Vec::new() }
    }

    pub fn columns(&self) -> usize {
        self.ruler.middles.len()
    }

    pub fn write(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.pending);
        pending.extend_from_slice(bytes);
        let spectra = pending.chunks_exact(4 * self.ruler.column_of.len());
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
        let mut largest = vec![f32::MIN; columns];
        for (bin, column) in spectrum.iter().zip(&self.ruler.column_of) {
            let largest = &mut largest[usize::from(*column)];
            *largest = largest.max(f32::from_ne_bytes(*bin));
        }
        for (sum, largest) in sums.iter_mut().zip(largest.into_iter().map(f64::from)) {
            let power = if self.decibels { 10_f64.powf(largest / 10.0) } else { largest };
            *sum += power.clamp(0.0, 1e100);
        }
    }
}
