//! Telling the user what all ranks have to say, and how long they took.

use std::fmt;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, bytes_of_mut};

use crate::api::operators::Closure;
use crate::raw::{ElementType, Operand};
use crate::{Comm, Element, Parts, Result};

/// A stopwatch on every rank. See [`Comm::timer`].
#[derive(Debug)]
pub struct Timer {
    comm: Comm,
    start: Instant,
}

/// How long the ranks took. It prints as `min 1.20ms, mean 1.50ms, max 2.00ms (rank 3)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timing {
    /// The quickest rank's time.
    pub min: Duration,
    /// The mean over the ranks.
    pub mean: Duration,
    /// The slowest rank's time.
    pub max: Duration,
    /// The rank that took that long.
    pub slowest: usize,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { min, mean, max, slowest } = self;
        write!(f, "min {min:.2?}, mean {mean:.2?}, max {max:.2?} (rank {slowest})")
    }
}

/// Some ranks' times in nanoseconds, and which rank took longest.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Spread {
    min: u128,
    total: u128,
    max: u128,
    slowest: u128,
}

impl Element for Spread {}

impl Spread {
    fn merge(self, later: Self) -> Self {
        let slower = if later.max > self.max { later } else { self };
        Self { min: self.min.min(later.min), total: self.total + later.total, ..slower }
    }
}

impl Timer {
    /// The time since each rank started its timer. Every rank calls it, and gets the same answer.
    #[track_caller]
    pub fn elapsed(&self) -> Result<Timing> {
        let nanos = self.start.elapsed().as_nanos();
        let slowest = self.comm.rank() as u128;
        let mut all = Spread { min: nanos, total: nanos, max: nanos, slowest };
        let (raw, merge) = (self.comm.here("elapsed"), Closure::named("timer", Spread::merge));
        raw.allreduce(
            Operand::Output,
            bytes_of_mut(&mut all),
            ElementType::of::<Spread>(),
            &merge,
        )?;
        let Spread { min, total, max, slowest } = all;
        let [min, mean, max] =
            [min, total / self.comm.size() as u128, max].map(Duration::from_nanos_u128);
        Ok(Timing { min, mean, max, slowest: slowest as usize })
    }
}

impl Comm {
    /// Starts this rank's stopwatch. It waits for no other rank; a [`barrier`](Self::barrier)
    /// before it makes all start together.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let timer = world.timer();
    /// let timing = timer.elapsed()?;
    /// assert!(timing.min <= timing.mean && timing.mean <= timing.max);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn timer(&self) -> Timer {
        Timer { comm: self.clone(), start: Instant::now() }
    }

    /// Prints every rank's `text` in rank order, on rank 0's standard output. Each ends a line,
    /// and an empty one prints nothing. Every rank calls it.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// world.print_in_order(format_args!("rank {} has {:?}", world.rank(), world.block(10)))?;
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn print_in_order(&self, text: impl fmt::Display) -> Result<()> {
        let (mut text, mut all) = (text.to_string(), Parts::default());
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        self.here("print_in_order").gather_parts(text.as_bytes(), &mut all, Some(0))?;
        // Through `print!`, so that `cargo test` captures it.
        print!("{}", String::from_utf8_lossy(all.as_slice()));
        Ok(())
    }
}
