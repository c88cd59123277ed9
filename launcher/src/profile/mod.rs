//! `--stats`, `--trace` and `--report`: gathers the ranks' journals, and shows where the time went.

mod blame;
mod clocks;
mod model;
mod page;
mod stats;
mod target;
mod timeline;
mod trace;

use std::collections::BTreeMap;

use pcdp_protocol::Deadlock;

use self::clocks::Exchange;
use self::model::{Delivery, Profile};
use self::target::Target;
use crate::cli::JobOptions;
use crate::failure::Failure;
use crate::plan::Plan;
use crate::wire::Timing;

/// The records that a job keeps by default, which make a trace of up to 190 MB.
const RECORDS: usize = 1 << 20;
const LEAST_RECORDS_PER_RANK: usize = 1 << 10;

/// How many records each of `size` ranks keeps; `None` if the job is not recorded at all.
pub fn capacity(options: &JobOptions, size: usize) -> Option<usize> {
    let each = options.trace_limit.unwrap_or((RECORDS / size).max(LEAST_RECORDS_PER_RANK));
    match options.trace.is_some() || options.report.is_some() {
        // One more is being overwritten.
        true => Some(each + 1),
        false => options.stats.then_some(0),
    }
}

/// What the head gathers of a job that is recorded.
pub struct Profiler {
    trace: Option<Target>,
    report: Option<Target>,
    /// By rank, as far as they have come.
    journals: BTreeMap<usize, Delivery>,
    /// For each host, the quickest look at its clock in each round of them.
    exchanges: Vec<Vec<Exchange>>,
    rounds: usize,
    pub deadlock: Option<Box<Deadlock>>,
}

impl Profiler {
    /// Opens the files that were asked for. `None` if the job is not recorded.
    pub fn new(plan: &Plan) -> Result<Option<Self>, Failure> {
        let open = |flag, path: &Option<_>| path.clone().map(|path| Target::open(flag, path));
        let trace = open("--trace", &plan.options.trace).transpose()?;
        let report = open("--report", &plan.options.report).transpose()?;
        if trace.as_ref().zip(report.as_ref()).is_some_and(|(trace, report)| trace.is(report)) {
            return Err(Failure::usage("--trace and --report name the same file"));
        }
        Ok(capacity(&plan.options, plan.size()).map(|_| Self {
            trace,
            report,
            journals: BTreeMap::new(),
            exchanges: vec![Vec::new(); plan.shares.len()],
            rounds: 0,
            deadlock: None,
        }))
    }

    /// Forgets the last run of the job, as another starts.
    pub fn restart(&mut self) {
        self.journals.clear();
    }

    /// Takes the next piece of a rank's journal.
    pub fn take(&mut self, rank: usize, timing: Timing, piece: &[u8]) {
        let delivery = self.journals.entry(rank).or_insert(Delivery { timing, bytes: Vec::new() });
        delivery.bytes.extend(piece);
    }

    /// Begins a round of looks at the hosts' clocks. False if there is no need for any.
    pub fn begin_looks_at_clocks(&mut self) -> bool {
        self.rounds += 1;
        self.exchanges.len() > 1 && (self.trace.is_some() || self.report.is_some())
    }

    /// Takes the answer of a host, which was `asked` at that time here and `answered` at that there.
    pub fn take_clock(&mut self, host: usize, asked: i64, answered: i64) {
        let exchange = Exchange::new(asked, answered, pcdp_journal::monotonic_nanoseconds());
        let exchanges = &mut self.exchanges[host];
        let rival = (exchanges.len() == self.rounds).then(|| exchanges.pop()).flatten();
        exchanges.push(rival.map_or(exchange, |rival| rival.or_quicker(exchange)));
    }

    /// Writes the files. Returns what is to be printed, and why a file could not be written.
    pub fn conclude(self, plan: &Plan, failure: Option<&Failure>) -> (String, Vec<Failure>) {
        let ending = failure.map(|failure| pcdp_symbols::resolve(failure.cause.trim_end()));
        let profile = Profile::new(plan, self.journals, &self.exchanges, ending);
        let deadlock = self.deadlock.as_deref();
        let outcomes = [
            self.trace.map(|target| target.write(|file| trace::write(&profile, file))),
            self.report.map(|target| target.write(|file| page::write(&profile, deadlock, file))),
        ];
        let stats = if plan.options.stats { stats::summary(&profile) } else { String::new() };
        (stats, outcomes.into_iter().flatten().filter_map(Result::err).collect())
    }
}
