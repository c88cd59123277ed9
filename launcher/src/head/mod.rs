//! The head: the process that the user started. It brings up the hosts, runs the job once or, to
//! explore it, many times, and says how it ended.

mod carrier;
mod directory;
mod door;
mod explore;
mod input;
mod output;
mod remote;
mod run;
mod station;
mod survival;

use std::io;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use mio::Waker;
use signal_hook::consts::SIGINT;

use crate::failure::Failure;
use crate::hosts::roster::Route;
use crate::plan::Plan;
use crate::shard::Shards;
use crate::wire::Stream;
use station::{Ending, Station};

/// Runs the job, and returns its exit status.
pub fn lead(plan: &Plan) -> Result<u8, Failure> {
    let replay = explore::steering_to_replay(plan)?;
    let here = plan.shares.iter().find(|share| share.route == Route::Fork);
    let assignment = here.map(|share| plan.assignment(share));
    let mut shards = assignment.as_ref().map(|here| Shards::fork(here, &[])).transpose()?;

    let result = Station::open(plan, shards.as_mut()).and_then(|mut station| {
        station.settle()?;
        station.compare_clocks()?;
        let verdict = match plan.options.explore {
            true => explore::explore(&mut station)?,
            false => explore::run_once(&mut station, replay)?,
        };
        station.compare_clocks()?;
        station.close(verdict)
    });
    shards.into_iter().for_each(Shards::wait);
    let Ending { status, signal } = result?;
    if signal == Some(SIGINT) {
        // A shell leaves its loop only if the child died of the signal.
        signal_hook::low_level::emulate_default_handler(SIGINT)?;
    }
    Ok(status)
}

/// What the threads that block on the user's input and output tell the event loop.
enum Note {
    /// Empty at the end of the input.
    Read(io::Result<Vec<u8>>),
    /// This many bytes have been written, or dropped after a failure.
    Written(Stream, usize),
    Failed(Failure),
}

#[derive(Clone)]
struct Postbox {
    notes: Sender<Note>,
    waker: Arc<Waker>,
}

impl Postbox {
    fn post(&self, note: Note) {
        // Either fails only when the loop has ended.
        let _ = self.notes.send(note);
        let _ = self.waker.wake();
    }
}
