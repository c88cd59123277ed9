//! Makes the decisions of one steered run, and records them.
//!
//! Whenever the whole job waits, one choice is settled. The orders in which independent choices
//! are settled cannot differ, so only one is tried. What that would miss is a pick that appears
//! only after some other choice: for that a choice has one more option, to be put off.

use std::collections::{BTreeMap, HashMap};

use super::schedule::{Schedule, ScheduleError, digest};
use crate::{Choice, Pick};

/// How often in a row polls may find nothing for the sake of a choice that has been put off.
const IDLE_POLLS: usize = 64;

/// The most decisions in a row that a poll with nothing to find sits out.
const BUSY_STEPS: usize = 64;

/// One step of a run: a choice, and what was done with it.
#[derive(Clone, Debug)]
pub(super) struct Fork {
    pub rank: usize,
    pub name: String,
    pub picks: Vec<Pick>,
    /// An index into `picks`, or its length to put the choice off.
    pub taken: usize,
    /// Whether anything else could have moved instead.
    pub contested: bool,
    /// Whether a pick turned up after the choice was settled.
    pub outdated: bool,
}

impl Fork {
    /// How many options are known to be worth a run.
    pub fn options(&self) -> usize {
        self.picks.len() + usize::from(self.contested && self.outdated)
    }
}

/// The decisions of one run. It comes from an [`Explorer`](super::Explorer) or a [`Schedule`].
#[derive(Debug)]
pub struct Steering {
    buffered: bool,
    size: usize,
    program: u32,
    replayed: Option<Schedule>,
    /// The steps taken, and after them those that the explorer has planned.
    pub(super) path: Vec<Fork>,
    pub(super) steps: usize,
    /// Whether the run met other choices than the planned ones.
    pub(super) strayed: bool,
    /// The step from which the run repeats another, because a choice was put off in vain.
    pub(super) redundant: Option<usize>,
    /// The picks that each choice, by rank and id, has been put off from.
    declined: HashMap<(usize, u64), Vec<Pick>>,
    /// The step that settled each choice.
    settled: HashMap<(usize, u64), usize>,
    idle_polls: usize,
    /// The step at which polls last had to find nothing.
    last_idle: usize,
}

impl Steering {
    pub(super) fn new(program: u32, size: usize, buffered: bool, path: Vec<Fork>) -> Self {
        Self {
            buffered,
            size,
            program,
            replayed: None,
            path,
            steps: 0,
            strayed: false,
            redundant: None,
            declined: HashMap::new(),
            settled: HashMap::new(),
            idle_polls: 0,
            last_idle: 0,
        }
    }

    /// Repeats a run. `program` is the name that the [`Explorer`](super::Explorer) was given.
    pub fn replay(schedule: Schedule, program: &str, size: usize) -> Result<Self, ScheduleError> {
        if schedule.program != digest(program) {
            return Err(ScheduleError::Program);
        }
        if schedule.size != size {
            return Err(ScheduleError::Size { recorded: schedule.size, actual: size });
        }
        let fresh = Self::new(schedule.program, size, schedule.buffered, Vec::new());
        Ok(Self { replayed: Some(schedule), ..fresh })
    }

    /// What [`Settings::buffered`](crate::Settings::buffered) must be for this run.
    pub fn buffered(&self) -> bool {
        self.buffered
    }

    /// What repeats the run so far.
    pub fn schedule(&self) -> Schedule {
        let path = &self.path[..self.steps];
        let turns = path.iter().map(|fork| fork.taken).enumerate();
        let turns: BTreeMap<usize, usize> = turns.filter(|&(_, taken)| taken > 0).collect();
        let shape = path.iter().map(|it| format!("{} {} {:?};", it.rank, it.name, it.picks));
        let shape = digest(&shape.collect::<String>());
        let Self { buffered, size, program, steps, .. } = *self;
        Schedule { buffered, size, program, steps, shape, turns }
    }

    /// For the end of a replay: fails if the run ended before the schedule did.
    pub fn check_finished(&self) -> Result<(), ScheduleError> {
        match &self.replayed {
            Some(schedule) if self.steps < schedule.steps => Err(ScheduleError::Diverged),
            _ => Ok(()),
        }
    }

    /// Notes that these choices of `rank` have met a pick that they did not offer.
    pub(crate) fn outdate(&mut self, rank: usize, ids: &[u64]) {
        for &id in ids {
            if let Some(&step) = self.settled.get(&(rank, id)) {
                self.path[step].outdated = true;
            }
        }
    }

    /// Notes that any choice of `rank` may have missed a pick.
    pub(crate) fn outdate_all(&mut self, rank: usize) {
        self.path.iter_mut().filter(|fork| fork.rank == rank).for_each(|it| it.outdated = true);
    }

    /// Takes every open choice of a job at rest, by rank and then id. Returns the rank, id and
    /// pick of those to settle now.
    pub(crate) fn decide(
        &mut self,
        open: &[(usize, &Choice)],
    ) -> Result<Vec<(usize, u64, Pick)>, ScheduleError> {
        loop {
            let offers =
                open.iter().map(|&(rank, choice)| (rank, choice, self.offer(rank, choice)));
            let mut offers: Vec<_> = offers.filter(|(.., picks)| !picks.is_empty()).collect();
            let mut idle: Vec<_> = (open.iter())
                .filter(|(rank, it)| it.polls && !self.declined.contains_key(&(*rank, it.id)))
                .filter(|(_, it)| it.picks.is_empty())
                .map(|(rank, choice)| (*rank, choice.id, Pick::Nothing))
                .collect();

            self.idle_polls += usize::from(offers.is_empty());
            let polls_go_on = match offers.is_empty() {
                true => {
                    self.declined.is_empty() || !idle.is_empty() && self.idle_polls <= IDLE_POLLS
                }
                false => !idle.is_empty() && self.steps >= self.last_idle + BUSY_STEPS,
            };
            if polls_go_on {
                self.last_idle = self.steps;
                idle.dedup_by_key(|(rank, ..)| *rank);
                return Ok(idle);
            } else if offers.is_empty() {
                self.redundant.get_or_insert(self.steps);
                self.declined.clear();
                continue;
            }

            // Ranks take turns, so that one with endless choices does not hold up the others.
            let last = self.steps.checked_sub(1).map(|step| self.path[step].rank);
            let turn = offers.iter().position(|&(rank, ..)| Some(rank) > last).unwrap_or(0);
            let contested = offers.len() > 1 || !idle.is_empty();
            let (rank, choice, picks) = offers.swap_remove(turn);
            let name = choice.name.clone();
            let fork = Fork { rank, name, picks, taken: 0, contested, outdated: false };
            let step = self.take(fork)?;
            let Fork { picks, taken, .. } = &self.path[step];
            let key = (rank, choice.id);
            if let Some(&pick) = picks.get(*taken) {
                self.declined.remove(&key);
                self.settled.insert(key, step);
                self.idle_polls = 0;
                return Ok(vec![(rank, choice.id, pick)]);
            }
            self.declined.entry(key).or_default().extend(picks);
        }
    }

    fn offer(&self, rank: usize, choice: &Choice) -> Vec<Pick> {
        let declined = self.declined.get(&(rank, choice.id)).map_or(&[][..], Vec::as_slice);
        choice.picks.iter().copied().filter(|pick| !declined.contains(pick)).collect()
    }

    /// Adds a step to the path, with the option that is planned for it, and returns its index.
    fn take(&mut self, mut fork: Fork) -> Result<usize, ScheduleError> {
        let step = self.steps;
        self.steps += 1;
        if let Some(planned) = self.path.get(step) {
            if (planned.rank, &planned.name, &planned.picks) == (fork.rank, &fork.name, &fork.picks)
            {
                return Ok(step);
            }
            self.strayed = true;
            self.path.truncate(step);
        }
        let replayed = self.replayed.as_ref();
        fork.taken = replayed.and_then(|it| it.turns.get(&step).copied()).unwrap_or(0);
        let possible = fork.taken <= fork.picks.len();
        self.path.push(fork);
        let differs = |it: &Schedule| it.steps == self.steps && it.shape != self.schedule().shape;
        if !possible || replayed.is_some_and(differs) {
            return Err(ScheduleError::Diverged);
        }
        Ok(step)
    }
}
