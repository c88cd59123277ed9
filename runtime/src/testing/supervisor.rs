//! One run of a job on threads. The calling thread stands in for the launcher.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use pcdp_protocol::{FromRank, MAX_RANKS, Monitor, Settings, Steering, Step, ToRank};

use super::Job;
use crate::frame::Peer;
use crate::group::Group;
use crate::os::fence::Fences;
use crate::os::mapping::new_memory;
use crate::progress::{Overseer, Rank, Start};
use crate::{Comm, Error, Result};

/// How long a rank is still before it says that it is blocked.
const RANK_PATIENCE: Duration = Duration::from_millis(1);
/// How long a partial deadlock waits for the other ranks. It is long, so that a test that
/// inspects the deadlock sees all of it, also on a busy machine.
const PARTIAL_PATIENCE: Duration = Duration::from_secs(1);
/// How long stopped ranks may take to return before the user is told what they hold up.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

/// Why a run failed.
pub enum Stop {
    /// A rank returned this, or the supervisor found it.
    Error(Error),
    /// This rank panicked.
    Panic(usize, Box<dyn Any + Send>),
}

enum Event {
    Said(Box<FromRank>),
    /// The rank's thread is about to end.
    Returned(Option<Stop>),
}

/// A rank's line to the supervisor.
struct Line {
    rank: usize,
    events: Sender<(usize, Event)>,
}

impl Overseer for Line {
    fn tell(&self, message: FromRank) {
        // Only a thread that has outlived its job finds nobody listening.
        let _ = self.events.send((self.rank, Event::Said(Box::new(message))));
    }

    fn patience(&self) -> Option<Duration> {
        Some(RANK_PATIENCE)
    }

    fn is_process(&self) -> bool {
        false
    }
}

struct Supervisor {
    ranks: Vec<Arc<Rank>>,
    events: Receiver<(usize, Event)>,
    monitor: Monitor,
    /// The threads that have not returned.
    running: usize,
}

/// Runs the job once. Also gives back the steering, with the run's decisions.
pub fn run<T: Send>(
    job: &Job,
    steering: Option<Steering>,
    program: &(impl Fn(Comm) -> Result<T> + Sync),
) -> (Result<Vec<T>, Stop>, Option<Steering>) {
    let (sender, events) = unbounded();
    let ranks = match start_ranks(job, steering.as_ref(), &sender) {
        Ok(ranks) => ranks,
        Err(error) => return (Err(Stop::Error(error)), steering),
    };
    let mut monitor = Monitor::new(job.size, steering).with_patience(PARTIAL_PATIENCE);
    (0..job.size).for_each(|rank| monitor.hear(rank, FromRank::Join(rank)));

    let be_rank = |me: usize| {
        let world = Comm::new(Group::world(ranks[me].clone()));
        let (result, stop) = match catch_unwind(AssertUnwindSafe(|| program(world))) {
            Ok(Ok(result)) => (Some(result), None),
            Ok(Err(error)) => (None, Some(Stop::Error(error))),
            Err(payload) => (None, Some(Stop::Panic(me, payload))),
        };
        if stop.is_none() {
            ranks[me].finish();
        }
        let _ = sender.send((me, Event::Returned(stop)));
        result
    };
    let mut supervisor = Supervisor { ranks: ranks.clone(), events, monitor, running: 0 };
    let outcome = thread::scope(|scope| {
        let mut threads = Vec::new();
        let spawned = (0..job.size).try_for_each(|me| {
            let builder = thread::Builder::new().name(format!("rank {me}"));
            builder.spawn_scoped(scope, move || be_rank(me)).map(|it| threads.push(it))
        });
        supervisor.running = threads.len();
        let spawned = spawned.map_err(|error| Stop::Error(cannot_start(job, error)));
        spawned.and_then(|()| supervisor.watch(job)).inspect_err(|stop| supervisor.stop(stop))?;
        Ok(threads.into_iter().filter_map(|thread| thread.join().ok().flatten()).collect())
    });
    (outcome, supervisor.monitor.into_steering())
}

fn cannot_start(job: &Job, cause: impl std::fmt::Display) -> Error {
    Error::Init(format!("cannot start a job of {} ranks: {cause}", job.size).into())
}

fn start_ranks(
    job: &Job,
    steering: Option<&Steering>,
    events: &Sender<(usize, Event)>,
) -> Result<Vec<Arc<Rank>>> {
    if !(1..=MAX_RANKS).contains(&job.size) {
        return Err(cannot_start(job, format_args!("it must have from 1 to {MAX_RANKS}")));
    }
    let settings = Settings {
        strict: job.strict,
        buffered: steering.map_or(!job.strict, Steering::buffered),
        buffer_bytes: job.buffer_bytes,
        steered: steering.is_some(),
        ..Settings::on_one_host(job.size)
    };
    let memory = new_memory().map_err(|error| cannot_start(job, error))?;
    let start = |rank: usize| {
        Rank::start(Start {
            me: Peer(rank as u32),
            settings: settings.clone(),
            memory: Some(memory.try_clone()?),
            // Other tests want the cores too, so no rank spins.
            cores: 0,
            overseer: Arc::new(Line { rank, events: events.clone() }),
            fences: Fences::FULL,
            threading: job.threading,
        })
    };
    (0..job.size).map(|rank| start(rank).map_err(|error| cannot_start(job, error))).collect()
}

impl Supervisor {
    /// Serves the ranks until all have returned, or the job fails.
    fn watch(&mut self, job: &Job) -> Result<(), Stop> {
        let limit = job.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        while self.running > 0 {
            self.serve(self.monitor.deadline().into_iter().chain(limit).min())?;
            let now = Instant::now();
            if self.running > 0 && limit.is_some_and(|limit| now >= limit) {
                return Err(self.time_out(job)?);
            }
            match self.monitor.poll(now) {
                Step::Wait => {}
                Step::Send(messages) => self.send(messages),
                Step::Deadlock(deadlock) => return Err(Stop::Error(Error::Deadlock(deadlock))),
                Step::Astray(error) => return Err(Stop::Error(Error::other(error))),
            }
        }
        let audit = self.monitor.audit();
        if audit.fails(job.strict) {
            return Err(Stop::Error(Error::other(audit.to_string())));
        }
        audit.findings().for_each(|finding| eprintln!("pcdp: {finding}"));
        Ok(())
    }

    /// Waits for an event until `deadline`, and handles those that have come.
    fn serve(&mut self, deadline: Option<Instant>) -> Result<(), Stop> {
        let first = match deadline {
            Some(deadline) => self.events.recv_deadline(deadline).ok(),
            None => self.events.recv().ok(),
        };
        for (rank, event) in first.into_iter().chain(self.events.try_iter().take(self.events.len()))
        {
            match event {
                Event::Said(message) => match *message {
                    FromRank::Deliver(peer) => self.ranks[peer].hear(ToRank::Drain),
                    FromRank::Broken(reason) => return Err(Stop::Error(Error::other(reason))),
                    message => self.monitor.hear(rank, message),
                },
                Event::Returned(stop) => {
                    self.running -= 1;
                    stop.map_or(Ok(()), Err)?;
                    self.monitor.exited(rank);
                }
            }
        }
        Ok(())
    }

    fn send(&self, messages: Vec<(usize, ToRank)>) {
        messages.into_iter().for_each(|(rank, message)| self.ranks[rank].hear(message));
    }

    fn time_out(&mut self, job: &Job) -> Result<Stop, Stop> {
        let queries = self.monitor.survey();
        self.send(queries);
        while !self.monitor.is_surveyed() {
            self.serve(None)?;
        }
        let (limit, table) = (job.timeout.unwrap_or_default(), self.monitor.table());
        let report = format!("the job did not finish in {limit:?}\n\n{}", table.trim_end());
        Ok(Stop::Error(Error::other(report)))
    }

    /// Makes every call of every rank fail, and waits for their threads. What they then return
    /// is only an effect of `cause`.
    fn stop(&mut self, cause: &Stop) {
        let (reason, report) = match cause {
            Stop::Error(error @ Error::Deadlock(_)) => ("it is deadlocked", error.to_string()),
            Stop::Error(error) => ("it has failed elsewhere", error.to_string()),
            Stop::Panic(rank, _) => ("another rank panicked", format!("rank {rank} panicked")),
        };
        let reason = format!("the job was stopped, because {reason}");
        self.ranks.iter().for_each(|rank| rank.poison(&reason));
        let mut warning = Some(Instant::now() + STOP_PATIENCE);
        while self.running > 0 {
            drop(self.serve(warning));
            if warning.take_if(|due| Instant::now() >= *due).is_some() {
                // Past the test harness, which shows output only once a test has ended.
                let text =
                    format!("pcdp: {report}\npcdp: waiting for {} ranks to return\n", self.running);
                let _ = std::io::Write::write_all(&mut std::io::stderr(), text.as_bytes());
            }
        }
    }
}
