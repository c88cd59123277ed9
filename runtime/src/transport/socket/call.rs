//! The effort to reach one peer: when to try again, and when to give up. No I/O.

use std::time::{Duration, Instant};

/// The pause between rounds of calling doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// After this many rounds in which nothing picked up (about 12 s), a peer is unreachable. One that
/// picks up and says nothing may be stopped in a debugger, and is waited for.
const UNANSWERED_ROUNDS: u32 = 12;

/// How long a peer whose connection has ended is given to be gone. Most jobs are over by then.
const TIME_TO_LEAVE: Duration = Duration::from_secs(1);

/// What to do at the start of a round.
pub enum Next {
    Wait,
    /// Before calling again, since a peer that does not pick up has most likely finished.
    LookUp,
    GiveUp,
}

/// The default is a call whose peer is being looked up.
#[derive(Default)]
pub struct Call {
    /// `None` during a look-up.
    pub next_round: Option<Instant>,
    /// Why routes failed since the last look-up.
    pub failures: Vec<String>,
    /// Whether a Unix socket had too many callers waiting in this round. Anyone on the host can
    /// bring that about, so it must not make the peer seem unreachable.
    pub was_busy: bool,
    rounds: u32,
    unanswered: u32,
    /// Whether it is made once, and only to see that the peer has gone.
    pub checks: bool,
}

impl Call {
    /// A check on a peer whose connection has ended.
    pub fn check(now: Instant) -> Self {
        Self { next_round: Some(now + TIME_TO_LEAVE), checks: true, ..Self::default() }
    }

    /// The peer's routes are about to be tried.
    pub fn dial(&mut self, now: Instant) {
        self.failures.clear();
        self.next_round = (!self.checks).then_some(now + self.pause());
    }

    /// Ends a round, in which some route `picked_up` or none did.
    pub fn end_round(&mut self, now: Instant, picked_up: bool) -> Next {
        self.rounds += 1;
        let was_busy = std::mem::take(&mut self.was_busy);
        self.unanswered += u32::from(!picked_up && !was_busy);
        if self.unanswered >= UNANSWERED_ROUNDS {
            Next::GiveUp
        } else if self.failures.is_empty() && !self.checks {
            self.next_round = Some(now + self.pause());
            Next::Wait
        } else {
            self.next_round = None;
            Next::LookUp
        }
    }

    fn pause(&self) -> Duration {
        FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(self.rounds)).min(LONGEST_PAUSE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rounds_in_which_nothing_listened_count_towards_giving_up() {
        let (mut call, now) = (Call::default(), Instant::now());
        let mut gives_up = |was_busy| {
            call.was_busy = was_busy;
            matches!(call.end_round(now, false), Next::GiveUp)
        };
        assert!(!(0..100).any(|_| gives_up(true)));
        assert_eq!((1..100).find(|_| gives_up(false)), Some(UNANSWERED_ROUNDS));
    }
}
