//! The quickest clock that all processes of a host agree on.

use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

/// A source of ticks, whose length the reader of a journal measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The processor's time-stamp counter.
    Cycles,
    /// `CLOCK_MONOTONIC`.
    Monotonic,
}

/// One moment, by both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reading {
    /// By a [`Clock`].
    pub ticks: u64,
    /// By [`monotonic_nanoseconds`].
    pub nanoseconds: i64,
}

impl Clock {
    /// The counter if the kernel keeps time by it, having checked that all cores agree.
    pub fn best() -> Self {
        const SOURCE: &str = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
        let is_trusted = std::fs::read(SOURCE).is_ok_and(|name| name.trim_ascii() == b"tsc");
        if is_trusted { Self::Cycles } else { Self::Monotonic }
    }

    /// The time.
    #[inline(always)]
    pub fn ticks(self) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Cycles {
            // SAFETY: every processor of this architecture has the instruction.
            #[allow(unsafe_code)]
            return unsafe { std::arch::x86_64::_rdtsc() };
        }
        monotonic_nanoseconds() as u64
    }

    /// The present, from the least disturbed of a few attempts.
    pub fn reading(self) -> Reading {
        let attempts = (0..8).map(|_| (self.ticks(), monotonic_nanoseconds(), self.ticks()));
        let quickest = attempts.min_by_key(|&(before, _, after)| after.abs_diff(before));
        let (before, nanoseconds, after) = quickest.expect("there were attempts");
        Reading { ticks: before.midpoint(after), nanoseconds }
    }
}

/// This host's `CLOCK_MONOTONIC`.
pub fn monotonic_nanoseconds() -> i64 {
    let now = clock_gettime(ClockId::CLOCK_MONOTONIC).expect("Linux has this clock");
    Duration::from(now).as_nanos() as i64
}
