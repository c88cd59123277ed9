//! How long a rank spins, whether it yields, and which core it favours, given who else wants one.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::os::cores;

/// Polls before the first yield: about 5 µs, longer than a peer that is running takes to answer.
const SPINS: u32 = 250;
/// The same where each poll is a system call.
const SOCKET_SPINS: u32 = 50;
/// The same while other threads of the rank wait too: one round trip.
const BRIEF_SPINS: u32 = 24;
/// One in so many of those waits spins in full, for the peer's threads to come round to the one
/// that will answer. The two then keep their cores, and exchange with no switch at all.
const FULL_SPIN_EVERY: u32 = 8;

/// Waking takes 25 µs, which is little once a wait has yielded for this long.
const YIELD_FOR: Duration = Duration::from_millis(1);
/// The same with sockets, where it takes two threads to wake, and any answer may be that late.
const SOCKET_YIELD_FOR: Duration = Duration::from_millis(5);

/// A yield that takes this long ran another thread.
const SWITCH: Duration = Duration::from_nanos(1000);
/// One that takes this long ran a rank that made system calls.
const SOCKET_SWITCH: Duration = Duration::from_micros(2);
/// One that takes this long gave a whole time slice to a thread that computes.
const SLICE: Duration = Duration::from_micros(700);
/// Fewer moves than this in a slice are no more than sleeping and waking would have made.
const BUSY_MOVES: u64 = 100;
/// So many lost slices make a rank shy until the period ends. Periods end at the same moment for all
/// ranks, since those that wake each other take slices too, and would keep the rest shy for ever.
const LOST_SLICES: u32 = 3;
/// A rank's turn can take this long. Were a round of such turns taken for a slice, 64 ranks on two
/// cores would sleep, and take two to four times as long.
const TURN: Duration = Duration::from_micros(100);
/// The same when each message is a system call.
const SOCKET_TURN: Duration = Duration::from_micros(400);
const LONGEST_ROUND: Duration = Duration::from_millis(16);
const PERIOD: Duration = Duration::from_millis(100);
/// Up to so many ranks for each core are dealt round the cores. More get them in runs.
const DEALT_PER_CORE: usize = 4;
/// How often a thread that shares its core checks that it is on one of its rank's.
const HOME_EVERY: Duration = Duration::from_millis(5);

/// On a crowded host a yield that loses no slice lets so many more go untimed, after a run of such.
const MOST_TRUST: u32 = 64;

thread_local! {
    static LAST_WENT_HOME: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// One rank's way of waiting.
pub struct Manners {
    spins: u32,
    has_sockets: bool,
    /// How long a yield may take just because every rank on the core has its turn.
    round: Duration,
    /// How long a wait yields before it sleeps.
    pub yield_for: Duration,
    brief_waits: u32,
    /// Yields that may go untimed, and how many the last good yield earned.
    trust: u32,
    earned: u32,
    /// Yields that lost a slice, in the period that ends at `period_end`.
    lost_slices: u32,
    period_end: Instant,
    /// The rank's share of the host's `cores`.
    home: Range<usize>,
    cores: usize,
}

impl Manners {
    /// For the rank at `place` among `ranks` that have `cores` between them.
    pub fn new(place: usize, ranks: usize, cores: usize, sockets: bool) -> Self {
        let spins = match (ranks > cores, sockets) {
            (true, _) => 0,
            (false, true) => SOCKET_SPINS,
            (false, false) => SPINS,
        };
        // Crowded ranks are dealt round the cores, so that neighbours can run at the same time. With
        // many on each they seldom would, and sharing a cache takes up to a third off their messages.
        // Sockets gain as much with two on each, and only small broadcasts and rings lose a little.
        let first = place * cores / ranks;
        let in_runs = if sockets { ranks >= 2 * cores } else { ranks > DEALT_PER_CORE * cores };
        let home = match place.checked_rem(cores) {
            _ if in_runs => first..first + 1,
            Some(core) if ranks > cores => core..core + 1,
            _ => first..(place + 1) * cores / ranks,
        };
        let (turn, yield_for) =
            if sockets { (SOCKET_TURN, SOCKET_YIELD_FOR) } else { (TURN, YIELD_FOR) };
        let round = LONGEST_ROUND.min(turn * (ranks / cores.max(1)) as u32);
        Self {
            spins,
            has_sockets: sockets,
            round,
            yield_for: yield_for.max(round),
            brief_waits: 0,
            trust: 0,
            earned: 0,
            lost_slices: 0,
            period_end: Instant::now(),
            home,
            cores,
        }
    }

    /// Whether the host has more ranks than cores.
    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.spins == 0
    }

    /// Polls before a wait yields, given whether other threads of the rank are yielding.
    #[inline(always)]
    pub fn spins(&mut self, among_others: bool) -> u32 {
        if !among_others {
            return self.spins;
        }
        self.brief_waits = (self.brief_waits + 1) % FULL_SPIN_EVERY;
        if self.brief_waits == 0 { self.spins } else { self.spins.min(BRIEF_SPINS) }
    }

    /// Whether the next yield may go untimed, since those that were timed have lost no slice.
    #[inline(always)]
    pub fn spend_trust(&mut self) -> bool {
        self.trust.checked_sub(1).inspect(|&left| self.trust = left).is_some()
    }

    /// Whether to sleep without yielding first. A sleeper gets its core back when it is woken, but
    /// one that yields to a computing thread has to sit out that thread's slice.
    pub fn is_shy(&self, now: Instant) -> bool {
        self.lost_slices >= LOST_SLICES && now < self.period_end
    }

    /// Learns from a yield that ended `now`, during which the rank's other threads made so many
    /// `moves`. A slice that they spent on messages is not lost.
    pub fn note_yield(&mut self, took: Duration, now: Instant, moves: u64) {
        if took > SLICE.max(self.round) && moves < BUSY_MOVES {
            if now >= self.period_end {
                let clock = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
                let gone = Duration::from_nanos((clock % PERIOD.as_nanos()) as u64);
                (self.period_end, self.lost_slices) = (now + PERIOD - gone, 0);
            }
            self.lost_slices += u32::from(self.period_end - now + took <= PERIOD);
            (self.trust, self.earned) = (0, 0);
            return;
        }
        if self.is_crowded() && now >= self.period_end {
            self.earned = (self.earned + 1).min(MOST_TRUST);
            self.trust = self.earned;
        }
        // Ranks that count as on different hosts may still share cores, as containers do.
        // No spins at all would mean a crowded host.
        if self.has_sockets && !self.is_crowded() {
            self.spins = if took > SOCKET_SWITCH { 1 } else { SOCKET_SPINS };
        }
        // Threads that take turns look busy, so the scheduler leaves them on one core for long.
        if took > SWITCH && LAST_WENT_HOME.get().is_none_or(|last| now - last > HOME_EVERY) {
            LAST_WENT_HOME.set(Some(now));
            self.go_home();
        }
    }

    /// Learns from a sleep. The thread is often woken on the core of the rank that woke it.
    pub fn note_sleep(&self) {
        if !self.is_crowded() {
            LAST_WENT_HOME.set(None);
        }
    }

    /// Moves the calling thread to one of its rank's cores, and leaves it free to move on.
    pub fn go_home(&self) {
        // Only a hint, which a sandbox may forbid.
        let _ = cores::move_within(self.home.clone(), self.cores);
    }
}
