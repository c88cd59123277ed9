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

/// The settling of one choice.
pub(crate) struct Decision {
    pub rank: usize,
    /// The choice's.
    pub id: u64,
    pub pick: Pick,
}

/// A choice with the picks that it has not been put off from, of which there are some.
struct Offer<'a> {
    rank: usize,
    choice: &'a Choice,
    picks: Vec<Pick>,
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

    /// Takes every open choice of a job at rest, by rank and then id. Returns those to settle now.
    pub(crate) fn decide(
        &mut self,
        open: &[(usize, &Choice)],
    ) -> Result<Vec<Decision>, ScheduleError> {
        loop {
            let (offers, mut idle) = (self.offers(open), self.fruitless_polls(open));
            self.idle_polls += usize::from(offers.is_empty());
            let polls_go_on = match offers.is_empty() {
                true => {
                    self.declined.is_empty() || !idle.is_empty() && self.idle_polls <= IDLE_POLLS
                }
                false => !idle.is_empty() && self.steps >= self.last_idle + BUSY_STEPS,
            };
            if polls_go_on {
                self.last_idle = self.steps;
                idle.dedup_by_key(|decision| decision.rank);
                return Ok(idle);
            }
            if offers.is_empty() {
                self.redundant.get_or_insert(self.steps);
                self.declined.clear();
                continue;
            }
            let contested = offers.len() > 1 || !idle.is_empty();
            if let Some(decision) = self.settle(self.next_in_turn(offers), contested)? {
                return Ok(vec![decision]);
            }
        }
    }

    fn offers<'a>(&self, open: &[(usize, &'a Choice)]) -> Vec<Offer<'a>> {
        let offer = |&(rank, choice): &(usize, &'a Choice)| {
            let declined = self.declined.get(&(rank, choice.id)).map_or(&[][..], Vec::as_slice);
            let picks = choice.picks.iter().copied().filter(|pick| !declined.contains(pick));
            Offer { rank, choice, picks: picks.collect() }
        };
        open.iter().map(offer).filter(|offer| !offer.picks.is_empty()).collect()
    }

    /// What lets each poll go on that has nothing to find.
    fn fruitless_polls(&self, open: &[(usize, &Choice)]) -> Vec<Decision> {
        (open.iter())
            .filter(|(_, it)| it.polls && it.picks.is_empty())
            .filter(|(rank, it)| !self.declined.contains_key(&(*rank, it.id)))
            .map(|&(rank, it)| Decision { rank, id: it.id, pick: Pick::Nothing })
            .collect()
    }

    /// Ranks take turns, so that one with endless choices does not hold up the others.
    fn next_in_turn<'a>(&self, mut offers: Vec<Offer<'a>>) -> Offer<'a> {
        let last = self.steps.checked_sub(1).map(|step| self.path[step].rank);
        let turn = offers.iter().position(|offer| Some(offer.rank) > last).unwrap_or(0);
        offers.swap_remove(turn)
    }

    /// Takes one step. `None` if that step is to put the choice off.
    fn settle(&mut self, offer: Offer, contested: bool) -> Result<Option<Decision>, ScheduleError> {
        let Offer { rank, choice, picks } = offer;
        let name = choice.name.clone();
        let step = self.take(Fork { rank, name, picks, taken: 0, contested, outdated: false })?;
        let Fork { picks, taken, .. } = &self.path[step];
        let key = (rank, choice.id);
        let Some(&pick) = picks.get(*taken) else {
            self.declined.entry(key).or_default().extend(picks);
            return Ok(None);
        };
        self.declined.remove(&key);
        self.settled.insert(key, step);
        self.idle_polls = 0;
        Ok(Some(Decision { rank, id: choice.id, pick }))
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
