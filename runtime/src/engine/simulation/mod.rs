//! Engines on a simulated network, with every decision drawn from a seed.
//!
//! `PCDP_TEST_SCALE` multiplies the number of seeds.

mod counts;
mod credit;
mod gapped;
mod model;
mod network;
mod noise;
mod world;

pub use network::Network;
use pcdp_test_support::fuzz::scaled;

use self::world::World;

#[test]
fn engines_match_as_the_standard_says_however_frames_are_delayed_and_cut() {
    const OPERATIONS: usize = 500;
    for seed in 0..scaled(100) {
        let outcome = std::panic::catch_unwind(|| World::new(seed as u64).run(OPERATIONS));
        assert!(outcome.is_ok(), "seed {seed}");
    }
    println!("{} sends and receives", scaled(100) * OPERATIONS);
}
