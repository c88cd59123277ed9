//! One run of a job, from the start of its ranks to a verdict on the program: passed, a rank
//! failed, deadlocked, or out of time.

use std::io;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use pcdp_protocol::{
    DEADLOCK_STATUS, Deadlock, FromRank, Monitor, Settings, Steering, Step, ToRank,
};

use super::directory::Directory;
use super::station::{News, Station};
use super::survival::Survival;
use crate::failure::{FAULT, Failure, TIMED_OUT};
use crate::os;
use crate::polling;
use crate::profile::Profiler;
use crate::wire::Order;

/// How long the others may run after a rank fails. Often all are about to print the same error,
/// or one is about to print it for all.
const AFTERMATH: Duration = Duration::from_millis(50);
/// How long a rank's complaint about a peer waits for news that the peer has died.
const BENEFIT_OF_DOUBT: Duration = Duration::from_millis(200);
/// How long a time-out or the user waits for ranks to say what they are doing.
const SURVEY: Duration = Duration::from_millis(300);

struct Run<'s, 'a> {
    station: &'s mut Station<'a>,
    directory: Directory,
    monitor: Monitor,
    survival: Survival,
    running: usize,
    verdict: Option<Failure>,
    /// Which ranks have called `MPI_Finalize`.
    finalized: Vec<bool>,
    /// The first failure of one of those. Elsewhere that call waits for all ranks, so programs
    /// count on the others getting as far: rank 0 may have yet to print why all are leaving.
    late_failure: Option<Failure>,
    /// What will end the job at the time given, unless something else does first.
    complaint: Option<(Failure, Instant)>,
    timeout_at: Option<Instant>,
    survey_ends_at: Option<Instant>,
    /// When the user, who has asked who is waiting for what, is told at the latest.
    answer_at: Option<Instant>,
}

pub struct Outcome {
    /// The program's failure. A run that [`Station::fault`] cut short has none of its own.
    pub verdict: Option<Failure>,
    /// What steered the run, with its decisions.
    pub steering: Option<Steering>,
}

/// Runs the job until nothing of it is left.
pub fn run(station: &mut Station, steering: Option<Steering>) -> io::Result<Outcome> {
    if station.fault.is_some() {
        return Ok(Outcome { verdict: None, steering });
    }
    let plan = station.plan;
    let settings = Settings {
        secret: os::random()?,
        steered: steering.is_some(),
        buffered: steering.as_ref().map_or(plan.settings.buffered, Steering::buffered),
        ..plan.settings.clone()
    };
    station.profiler.iter_mut().for_each(Profiler::restart);
    station.crew.send(&Order::Start(settings));
    let mut run = Run {
        station,
        directory: Directory::new(plan.size()),
        monitor: Monitor::new(plan.size(), steering),
        survival: Survival::new(plan.size()),
        running: plan.size(),
        verdict: None,
        finalized: vec![false; plan.size()],
        late_failure: None,
        complaint: None,
        timeout_at: plan.timeout.map(|timeout| Instant::now() + timeout),
        survey_ends_at: None,
        answer_at: None,
    };
    run.watch()?;
    run.station.settle()?;
    run.verdict = run.late_failure.take().or(run.verdict);
    if run.verdict.is_none() && run.station.fault.is_none() {
        // Deaths leave messages and collectives undone, through no fault of the program.
        if run.survival.has_losses() { run.verdict = run.survival.verdict() } else { run.audit() }
    }
    Ok(Outcome { verdict: run.verdict, steering: run.monitor.into_steering() })
}

impl Run<'_, '_> {
    fn watch(&mut self) -> io::Result<()> {
        while self.verdict.is_none() && self.running > 0 {
            let complaint_at = self.complaint.as_ref().map(|&(_, at)| at);
            let deadlines = [
                self.monitor.deadline(),
                complaint_at,
                self.timeout_at,
                self.survey_ends_at,
                self.answer_at,
            ];
            self.station.turn(deadlines.into_iter().flatten().min())?;
            if self.station.fault.is_some() {
                return Ok(());
            }
            while let Some(news) = self.station.news.pop_front() {
                match news {
                    News::Said(rank, message) => self.hear(rank, *message),
                    News::Exited(rank, status) => self.exited(rank, status),
                }
            }
            self.answer_user();
            self.judge();
        }
        // What the ranks have left running may still be passing their output on.
        if self.station.crew.is_busy() {
            self.station.stop(self.station.plan.options.grace);
        }
        Ok(())
    }

    fn hear(&mut self, rank: usize, message: FromRank) {
        let mut message = match message.fits(self.station.plan.size()) {
            true => message,
            false => FromRank::Broken("it has sent pcdprun a damaged message".into()),
        };
        let replies = match &message {
            FromRank::Join(_) => {
                self.directory.joined(rank);
                Vec::new()
            }
            FromRank::Listening(address) => self.directory.listening(rank, address.clone()),
            FromRank::Lookup(peer) => self.directory.look_up(rank, *peer),
            FromRank::Deliver(peer) => self.directory.deliver(rank, *peer),
            FromRank::Goodbye(farewell) => {
                self.finalized[rank] = farewell.finalized;
                self.directory.gone(rank)
            }
            FromRank::Abort { status, place } => {
                let who = self.station.plan.describe(rank);
                let cause = format!("{who} called abort with status {status} at {place}");
                return self.end(Failure::new(*status, cause), AFTERMATH);
            }
            FromRank::Broken(why) => {
                let cause = format!("{} cannot go on: {why}", self.station.plan.describe(rank));
                self.complaint
                    .get_or_insert((Failure::fault(cause), Instant::now() + BENEFIT_OF_DOUBT));
                return;
            }
            FromRank::Blocked(_) | FromRank::Answer(..) | FromRank::Shrink(_) => Vec::new(),
        };
        self.tell(replies);
        let news = self.survival.hear(rank, &message);
        self.stir(news);
        if let FromRank::Blocked(snapshot) | FromRank::Answer(_, snapshot) = &mut message {
            self.survival.name_absent(rank, snapshot);
        }
        self.monitor.hear(rank, message);
    }

    fn exited(&mut self, rank: usize, status: ExitStatus) {
        self.running -= 1;
        let failure = Failure::of_process(&self.station.plan.describe(rank), status);
        let news = if status.success() {
            self.monitor.exited(rank);
            self.survival.succeeded(rank)
        } else if self.station.plan.settings.keep_going && self.verdict.is_none() {
            self.station.output.say(&failure.cause);
            self.monitor.died(rank);
            self.complaint = None;
            self.survival.died(rank, failure)
        } else if self.finalized[rank] && self.verdict.is_none() {
            self.late_failure.get_or_insert(failure);
            self.monitor.exited(rank);
            Vec::new()
        } else {
            return self.end(failure, AFTERMATH);
        };
        self.stir(news);
        let replies = self.directory.gone(rank);
        self.tell(replies);
    }

    /// Draws the conclusions that take the whole job, or time.
    fn judge(&mut self) {
        let now = Instant::now();
        if let Some((failure, at)) = &self.complaint {
            if *at <= now || self.running == 0 {
                self.end(failure.clone(), Duration::ZERO);
            }
            // A broken rank may look deadlocked, which is not the cause.
            return;
        }
        if self.verdict.is_some() || self.running == 0 {
            return;
        }
        match self.monitor.poll(now) {
            Step::Wait => {}
            Step::Send(messages) => self.tell(messages),
            Step::Deadlock(deadlock) => self.deadlocked(deadlock),
            Step::Astray(error) => self.end(Failure::usage(error), Duration::ZERO),
        }
        self.keep_time(now);
    }

    fn deadlocked(&mut self, deadlock: Box<Deadlock>) {
        let rescue = self.survival.rescue(&deadlock);
        if !rescue.is_empty() {
            return self.stir(rescue);
        }
        self.end(Failure::new(DEADLOCK_STATUS, &deadlock), Duration::ZERO);
        if let Some(profiler) = &mut self.station.profiler {
            profiler.deadlock = Some(deadlock);
        }
    }

    /// Ends a job that is out of time, once its ranks have said what they wait for.
    fn keep_time(&mut self, now: Instant) {
        if polling::due(&mut self.timeout_at) {
            let queries = self.monitor.survey();
            self.tell(queries);
            self.survey_ends_at = Some(now + SURVEY);
        }
        if self.survey_ends_at.is_some_and(|at| at <= now || self.monitor.is_surveyed()) {
            let limit = self.station.plan.timeout.unwrap_or_default().as_secs_f64();
            let cause = format!("timed out after {limit} s\n{}", self.monitor.table());
            self.end(Failure::new(TIMED_OUT, cause), Duration::ZERO);
        }
    }

    /// Shows who is waiting for what, once the user has asked and the ranks have said.
    fn answer_user(&mut self) {
        if std::mem::take(&mut self.station.is_asked) && self.answer_at.is_none() {
            let queries = self.monitor.survey();
            self.tell(queries);
            self.answer_at = Some(Instant::now() + SURVEY);
        }
        if self.answer_at.is_some_and(|at| at <= Instant::now() || self.monitor.is_surveyed()) {
            self.answer_at = None;
            self.station.output.say(&format!("who is waiting for what\n{}", self.monitor.table()));
        }
    }

    /// Names what the ranks of a job that ran to its end left undone.
    fn audit(&mut self) {
        let audit = self.monitor.audit();
        let findings = audit.findings().collect::<Vec<_>>().join("\npcdprun: ");
        if audit.fails(self.station.plan.settings.strict) {
            self.verdict = Some(Failure::new(FAULT, findings));
        } else {
            self.station.output.remark(&findings);
        }
    }

    fn tell(&mut self, messages: Vec<(usize, ToRank)>) {
        for (rank, message) in messages {
            self.station.crew.send(&Order::Tell(rank, message));
        }
    }

    /// Sends news that can release a rank, which what it has said so far does not allow for.
    fn stir(&mut self, messages: Vec<(usize, ToRank)>) {
        messages.iter().for_each(|&(rank, _)| self.monitor.stirred(rank));
        self.tell(messages);
    }

    /// Ends the job `after` a while. Only the first failure is its cause.
    fn end(&mut self, failure: Failure, after: Duration) {
        if self.verdict.is_none() {
            self.verdict = Some(failure);
            self.station.stop(after);
        }
    }
}
