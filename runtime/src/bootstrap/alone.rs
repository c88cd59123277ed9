//! A job of one, with no launcher. It checks itself.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use pcdp_protocol::{Audit, DEADLOCK_STATUS, Deadlock, FromRank, Settings};

use crate::frame::Peer;
use crate::os::fence::Fences;
use crate::os::process;
use crate::progress::{Overseer, Rank, Start, Threading};

struct Alone;

impl Overseer for Alone {
    fn tell(&self, message: FromRank) {
        let (status, report) = match message {
            FromRank::Blocked(snapshot) => {
                (DEADLOCK_STATUS, Deadlock::of_lone_rank(snapshot).to_string())
            }
            FromRank::Abort { status, place } => {
                (status, format!("rank 0 called abort({status}) at {place}"))
            }
            FromRank::Broken(reason) => (1, reason),
            FromRank::Goodbye(farewell) => {
                for finding in Audit::of(&[Some(&farewell)]).findings() {
                    let _ = writeln!(io::stderr(), "pcdprun: {finding}");
                }
                return;
            }
            _ => return,
        };
        let _ = writeln!(io::stderr(), "pcdprun: {}", report.trim_end());
        process::exit_now(status)
    }

    fn patience(&self) -> Option<Duration> {
        Some(super::launcher::PATIENCE)
    }
}

/// Starts the only rank of a job.
pub fn join(fences: Fences, threading: Threading) -> io::Result<Arc<Rank>> {
    let (settings, overseer) = (Settings::on_one_host(1), Arc::new(Alone));
    let start =
        Start { me: Peer(0), settings, memory: None, cores: 1, overseer, fences, threading };
    Rank::start(start)
}
