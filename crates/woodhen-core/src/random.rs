//! Reproducible random numbers.

use rand::SeedableRng;
pub use rand_chacha::ChaCha8Rng as Stream;

use crate::Matrix;

/// The stream of one tree, restart or fold. Streams of one seed are independent, so results do not
/// depend on the order in which threads take them.
pub fn stream(seed: u64, index: u64) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(index);
    stream
}

/// Bits that look random but depend only on `bits`, on every machine and in every release. It is one step
/// of SplitMix64 (Steele, Lea and Flood, 2014).
#[inline]
pub fn scramble(bits: u64) -> u64 {
    let bits = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// Random bits that depend only on `seed` and on the cells of one row, however they are stored.
pub fn of_row(seed: u64, matrix: &Matrix, row: usize) -> u64 {
    let add = |sum: u64, (column, cell): (usize, f64)| match cell == 0.0 {
        true => sum,
        false => sum.wrapping_add(scramble(cell.to_bits() ^ scramble(column as u64))),
    };
    let sum = match matrix {
        Matrix::Dense(matrix) => {
            (0..matrix.n_columns()).map(|column| (column, matrix.get(row, column))).fold(0, add)
        }
        Matrix::Sparse(matrix) => matrix.cells(row).fold(0, add),
    };
    scramble(sum ^ scramble(seed))
}
