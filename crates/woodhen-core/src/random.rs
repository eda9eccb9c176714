//! Reproducible random numbers.

use rand::SeedableRng;
pub use rand_chacha::ChaCha8Rng as Stream;

/// The stream of one tree, restart or fold. Streams of one seed are independent, so results do not
/// depend on the order in which threads take them.
pub fn stream(seed: u64, index: u64) -> Stream {
    let mut stream = Stream::seed_from_u64(seed);
    stream.set_stream(index);
    stream
}
