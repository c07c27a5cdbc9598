//! Chooses heap blocks by Poisson sampling over their bytes. It never allocates.
//!
//! Each byte is hit with the same small chance, and a block is chosen if any of its bytes is. So the
//! chance of a block is `1 - exp(-bytes / interval)`, whatever came before it. There is no floating
//! point here, since that would raise the flags of the host's.

use crate::Bytes;

/// The largest interval: 1 GiB.
pub const LARGEST: u64 = 1 << 30;

/// The logarithm of 2, with 32 bits of fraction.
const LN_2: u128 = 2_977_044_472;

/// Whether a sample can have this interval.
pub fn is_interval(Bytes(bytes): Bytes) -> bool {
    (1..=LARGEST).contains(&bytes)
}

/// One thread's way to its next hit. All zero is a sampler that has yet to be seeded.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sampler {
    /// Which of the coming bytes is hit, counted from 1.
    pub distance: u64,
    state: u64,
}

impl Sampler {
    /// One whose choices depend on `seed` alone.
    pub fn seeded(seed: u64, interval: Bytes) -> Self {
        let mut sampler = Self { distance: 0, state: seed };
        sampler.draw(interval);
        sampler
    }

    /// Whether the next block, of so many bytes, is in the sample.
    #[inline]
    pub fn chooses(&mut self, bytes: u64, interval: Bytes) -> bool {
        let is_hit = bytes >= self.distance;
        if is_hit {
            self.draw(interval)
        } else {
            self.distance -= bytes
        }
        is_hit
    }

    /// The next number of a SplitMix64 generator.
    pub fn random(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    #[cold]
    fn draw(&mut self, interval: Bytes) {
        let exponential = u128::from(minus_log2(self.random() | 1)) * LN_2;
        self.distance = ((exponential * u128::from(interval.0)) >> 64) as u64 + 1;
    }
}

/// Of `fraction / 2⁶⁴`, which is not 0. The result has 32 bits of fraction, found one by one:
/// squaring a number doubles its logarithm.
fn minus_log2(fraction: u64) -> u64 {
    let zeros = fraction.leading_zeros();
    // From 1 to 2, with 62 bits of fraction.
    let (mut number, mut log) = (fraction.wrapping_shl(zeros) >> 1, 0);
    for _ in 0..32 {
        number = ((u128::from(number) * u128::from(number)) >> 62) as u64;
        let bit = number >> 63;
        (number, log) = (number >> bit, log << 1 | bit);
    }
    ((u64::from(zeros) + 1) << 32) - log
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_logarithm_is_that_of_floating_point() {
        for fraction in [1, 3, 1 << 40, 0x1234_5678_9abc_def1, 1 << 63, u64::MAX] {
            let expected = 64.0 - (fraction as f64).log2();
            let found = minus_log2(fraction) as f64 / (1u64 << 32) as f64;
            assert!((found - expected).abs() < 1e-8, "{fraction}: {found} for {expected}");
        }
    }

    #[test]
    fn a_block_has_the_chance_of_its_size_whatever_lies_between() {
        const ROUNDS: u32 = 100_000;
        let (interval, sizes) = (Bytes(1000), [0, 1, 30, 999, 1000, 4000, 1 << 40]);
        let (mut sampler, mut hits) = (Sampler::seeded(7, interval), [0u32; 7]);
        for _ in 0..ROUNDS {
            for (bytes, hits) in sizes.into_iter().zip(&mut hits) {
                *hits += u32::from(sampler.chooses(bytes, interval));
            }
        }
        for (bytes, hits) in sizes.into_iter().zip(hits) {
            let chance = 1.0 - (-(bytes as f64) / 1000.0).exp();
            let deviation = (f64::from(ROUNDS) * chance * (1.0 - chance)).sqrt();
            let error = (f64::from(hits) - f64::from(ROUNDS) * chance).abs();
            assert!(error <= 4.0 * deviation, "{hits} of the blocks of {bytes}");
        }
    }
}
