//! How a rank leaves its job: it delivers what it has sent, and says goodbye.

use std::io::Write;
use std::time::{Duration, Instant};

use pcdp_protocol::{Farewell, FromRank};

use super::{Entered, Rank};
use crate::call::Call;
use crate::frame::Peer;
use crate::os::process;

const FINISHED: &str = "this rank has left the job";

/// How often a receiver that makes no room is reminded to.
const REMINDER: Duration = Duration::from_millis(2);

impl Rank {
    /// Leaves the job, unless it has already. Waits for room at its peers, never for a receive.
    pub fn finish(&self) {
        self.leave(false);
    }

    /// As [`finish`](Self::finish); `finalized` is for the [`Farewell`].
    pub fn leave(&self, finalized: bool) {
        // A forked child is not the rank. And a signal handler that calls `exit` may have
        // interrupted a call, whose work is then in no state to be finished.
        if self.process != std::process::id() || self.state.is_held_here() {
            return;
        }
        let mut entered = self.step();
        entered.wary = true;
        let poisoned = match entered.ended.replace(FINISHED.into()) {
            Some(reason) if reason == FINISHED => return,
            reason => reason.is_some(),
        };
        let requests = entered.engine.leaked();
        entered.drop_tasks();
        entered.engine.withdraw_receives();
        // A rank that panics is about to end the whole job.
        if !poisoned && !std::thread::panicking() {
            entered.deliver_everything();
        }
        entered.transport.shm.close();
        entered.recorder.iter_mut().for_each(|recorder| recorder.finish());
        let mut last = self.describe(&mut entered);
        (last.stuck, last.calls) = (false, Vec::new());
        let engine = &mut entered.engine;
        let (unreceived, mail) = (engine.unreceived(), engine.mail());
        let faults = std::mem::take(&mut engine.faults);
        let noticed = engine.casualties.noticed.iter().map(|peer| peer.index()).collect();
        drop(entered);
        self.overseer.tell(FromRank::Goodbye(Farewell {
            last,
            unreceived,
            mail,
            requests,
            faults,
            noticed,
            finalized,
        }));
    }

    /// Ends the whole job with this exit status.
    pub fn abort(&self, call: &Call, status: u8) -> ! {
        let place = call.site.to_string();
        if !self.overseer.is_process() {
            panic!("rank {} called abort({status}) at {place}", self.me.0);
        }
        let _ = std::io::stdout().flush();
        self.overseer.tell(FromRank::Abort { status, place });
        process::exit_now(status)
    }
}

impl Entered<'_> {
    fn deliver_everything(&mut self) {
        self.engine.push_held();
        let mut reminded = Instant::now();
        loop {
            // What has arrived is counted too, so that the farewell can name it.
            self.catch_up();
            let mut behind: Vec<Peer> = self.engine.backed_up().to_vec();
            behind.extend(self.transport.sockets.iter_mut().flat_map(|it| it.undelivered()));
            if behind.is_empty() {
                return;
            }
            let remind = reminded.elapsed() >= REMINDER;
            for peer in behind {
                if self.transport.shm.has_closed(peer) {
                    self.engine.peer_gone(peer);
                } else if remind {
                    self.rank.overseer.tell(FromRank::Deliver(peer.index()));
                    reminded = Instant::now();
                }
            }
            self.sleep(Some(REMINDER), &mut |_| false);
        }
    }
}
