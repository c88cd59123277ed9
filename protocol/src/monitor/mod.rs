//! Watches what the ranks of one job say, and proves deadlocks from it.
//!
//! Take a set of ranks that were all in their calls at one instant, and a stuck snapshot of each
//! from after it. Suppose that their frame counts balance, with each other and with finished ranks,
//! and that no rank outside the set can release one inside. The first of them to go on would need
//! news that its sender made after that instant, so the sender would have gone on earlier. Hence
//! none ever does. Time decides only when to look.

mod audit;
mod member;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

pub use self::audit::Audit;
use self::member::{Member, behind};
use crate::deadlock::graph::{Node, stranded};
use crate::deadlock::{Standing, table};
use crate::explore::Decision;
use crate::{Deadlock, Farewell, FromRank, ScheduleError, Snapshot, Steering, ToRank};

/// The least time between two analyses, while some rank is running.
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

/// How long the report of a partial deadlock waits for more ranks to be caught in it. A larger
/// job takes longer to start and to settle, so it waits this long a rank, within the bounds.
const PATIENCE_PER_RANK: Duration = Duration::from_millis(6);
const PATIENCE_RANKS: (usize, usize) = (10, 100);

/// What the driver of a [`Monitor`] must do next.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Wait for the next event, or for [`Monitor::deadline`].
    Wait,
    /// Send each message to its rank, then wait.
    Send(Vec<(usize, ToRank)>),
    /// End the job with this report.
    Deadlock(Box<Deadlock>),
    /// End the job: the schedule that it replays does not fit it.
    Astray(ScheduleError),
}

/// Proves deadlocks, and makes the decisions of a steered job.
///
/// Give it each event with [`hear`](Self::hear) and [`exited`](Self::exited). Call
/// [`poll`](Self::poll) after each batch of events, and at each [`deadline`](Self::deadline).
#[derive(Debug)]
pub struct Monitor {
    members: Vec<Member>,
    steering: Option<Steering>,
    patience: Duration,
    /// The number of the latest query.
    query: u64,
    /// The latest query when a rank last exited without giving its frame counts. Only an answer
    /// to a later one has taken in all that it sent.
    uncounted_exit: Option<u64>,
    /// The latest query when any rank last exited.
    last_exit: u64,
    /// Whether anything was heard since the last look.
    news: bool,
    /// Whether the last look left something to look at again.
    unsettled: bool,
    last_look: Option<Instant>,
    /// How many ranks seem deadlocked, and since when.
    caught: Option<(usize, Instant)>,
}

impl Monitor {
    /// A monitor for `size` ranks. A steered job, and no other, has a `steering`.
    pub fn new(size: usize, steering: Option<Steering>) -> Self {
        Self {
            members: std::iter::repeat_with(Member::default).take(size).collect(),
            steering,
            patience: PATIENCE_PER_RANK * size.clamp(PATIENCE_RANKS.0, PATIENCE_RANKS.1) as u32,
            query: 0,
            uncounted_exit: None,
            last_exit: 0,
            news: false,
            unsettled: false,
            last_look: None,
            caught: None,
        }
    }

    /// Sets how long the report of a partial deadlock waits for more ranks to be caught in it.
    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Takes a message from `rank`. All but `Join`, `Blocked`, `Answer` and `Goodbye` are ignored.
    pub fn hear(&mut self, rank: usize, message: FromRank) {
        let member = &mut self.members[rank];
        match message {
            FromRank::Join(_) => member.joined = true,
            FromRank::Blocked(snapshot) => self.update(rank, snapshot),
            FromRank::Answer(query, snapshot) => {
                member.answered = query;
                self.update(rank, snapshot);
            }
            FromRank::Goodbye(farewell) => {
                self.update(rank, Snapshot { stuck: false, ..farewell.last.clone() });
                self.members[rank].farewell = Some(farewell);
            }
            _ => {}
        }
    }

    fn update(&mut self, rank: usize, mut snapshot: Snapshot) {
        let member = &mut self.members[rank];
        if let Some(steering) = &mut self.steering {
            steering.outdate(rank, &snapshot.outdated);
        }
        snapshot.stuck &= member.can_answer()
            && !snapshot.choices.iter().any(|choice| Some(choice.id) == member.decided);
        if !member.is_stuck() || member.snapshot.epoch != snapshot.epoch {
            member.since = self.query;
        }
        member.snapshot = snapshot;
        self.news = true;
    }

    /// Notes that `rank` has exited with success, and that all its messages have been heard.
    /// A rank that fails ends the job as its cause, or is given to [`died`](Self::died).
    pub fn exited(&mut self, rank: usize) {
        let member = &mut self.members[rank];
        if member.can_answer() {
            self.uncounted_exit = Some(self.query);
        }
        (member.exited, member.snapshot.stuck) = (true, false);
        (self.last_exit, self.news) = (self.query, true);
    }

    /// Notes that `rank` has failed, in a job that goes on.
    pub fn died(&mut self, rank: usize) {
        self.exited(rank);
        self.members[rank].died = true;
    }

    /// Notes that `rank` has been sent news that may release it, so that only its answer to a
    /// later query shows it to be stuck.
    pub fn stirred(&mut self, rank: usize) {
        self.members[rank].snapshot.stuck = false;
        self.caught = None;
    }

    /// When to call [`poll`](Self::poll) again, if no event comes first.
    pub fn deadline(&self) -> Option<Instant> {
        self.last_look.filter(|_| self.news || self.unsettled).map(|last| last + LOOK_INTERVAL)
    }

    /// Analyses what has been heard, if that is due.
    pub fn poll(&mut self, now: Instant) -> Step {
        if !self.news && !self.unsettled {
            return Step::Wait;
        }
        let due = self.deadline().is_none_or(|deadline| now >= deadline);
        let at_rest = self.members.iter().all(|it| it.exited || it.is_stuck() && !it.owes_answer());
        if !(due || at_rest && self.news) {
            return Step::Wait;
        }
        (self.news, self.unsettled, self.last_look) = (false, false, Some(now));
        if at_rest && self.members.iter().any(|it| it.is_stuck() && it.has_choice()) {
            return self.steer(due);
        }
        self.prove(now, due)
    }

    fn prove(&mut self, now: Instant, due: bool) -> Step {
        let suspects = stranded(&self.members.iter().map(|it| it.node(true)).collect::<Vec<_>>());
        if suspects.is_empty() {
            return Step::Wait;
        }
        let confirmed = |it: &Member| it.answered > it.since;
        let mut nodes: Vec<Node> = self.members.iter().map(|it| it.node(confirmed(it))).collect();
        let behind = behind(&self.members, &stranded(&nodes));
        behind.iter().for_each(|&[rank, _]| nodes[rank] = Node::Live);
        let caught = stranded(&nodes);
        // A rank can also be released through shared memory, which no frame count shows. An answer
        // rules that out only if it is later than all that the others did.
        let instant =
            caught.iter().map(|&rank| self.members[rank].since).fold(self.last_exit, u64::max);
        let mut doubtful = caught.clone();
        doubtful.retain(|&rank| self.members[rank].answered <= instant);
        doubtful.iter().for_each(|&rank| nodes[rank] = Node::Live);
        let proved = stranded(&nodes);

        self.unsettled = !behind.is_empty() || !caught.is_empty();
        let has_waited = self.has_waited_for_more(caught.len(), now);
        let is_everyone = || proved.len() == self.members.iter().filter(|it| !it.exited).count();
        if !proved.is_empty() && (has_waited || is_everyone()) {
            return Step::Deadlock(Box::new(self.deadlock(&proved)));
        }
        doubtful.extend(suspects.into_iter().filter(|&rank| !confirmed(&self.members[rank])));
        // A rank reports by itself once it has handled a frame, so asking can wait for the timer.
        // The witness is asked too: it may have gone on, and its count with it.
        doubtful.extend(behind.into_iter().flatten().filter(|_| due));
        self.ask(doubtful)
    }

    /// Notes how many ranks seem deadlocked. Returns whether no more have for long enough.
    fn has_waited_for_more(&mut self, caught: usize, now: Instant) -> bool {
        let unchanged = self.caught.filter(|&(count, _)| caught <= count);
        self.caught = (caught > 0).then(|| unchanged.unwrap_or((caught, now)));
        self.caught.is_some_and(|(_, since)| now >= since + self.patience)
    }

    fn deadlock(&self, proved: &[usize]) -> Deadlock {
        let standing = |(rank, member): (usize, &Member)| match proved.binary_search(&rank) {
            Ok(_) => Standing::Waiting(member.snapshot.clone()),
            Err(_) => member.standing("still running"),
        };
        Deadlock::new(self.members.iter().enumerate().map(standing).collect())
    }

    /// Makes the next decision, once no frame is in flight anywhere.
    fn steer(&mut self, due: bool) -> Step {
        let waiting: Vec<usize> = self.ranks(|it| !it.exited);
        let mut doubtful = behind(&self.members, &waiting).into_flattened();
        doubtful.extend(self.ranks(|it| !it.exited && Some(it.answered) <= self.uncounted_exit));
        if !doubtful.is_empty() {
            self.unsettled = true;
            return if due { self.ask(doubtful) } else { Step::Wait };
        }
        let Some(steering) = &mut self.steering else { return Step::Wait };
        let choices =
            |&rank: &usize| self.members[rank].snapshot.choices.iter().map(move |it| (rank, it));
        let decisions = match steering.decide(&waiting.iter().flat_map(choices).collect::<Vec<_>>())
        {
            Ok(decisions) => decisions,
            Err(error) => return Step::Astray(error),
        };
        let tell = |Decision { rank, id, pick }| {
            (self.members[rank].decided, self.members[rank].snapshot.stuck) = (Some(id), false);
            (rank, ToRank::Decide(id, pick))
        };
        Step::Send(decisions.into_iter().map(tell).collect())
    }

    fn ranks(&self, wanted: impl Fn(&Member) -> bool) -> Vec<usize> {
        (0..self.members.len()).filter(|&rank| wanted(&self.members[rank])).collect()
    }

    fn ask(&mut self, ranks: Vec<usize>) -> Step {
        let queries = self.queries(ranks);
        if queries.is_empty() { Step::Wait } else { Step::Send(queries) }
    }

    /// Queries for those of `ranks` that can answer, and do not owe an answer already.
    fn queries(&mut self, mut ranks: Vec<usize>) -> Vec<(usize, ToRank)> {
        self.query += 1;
        ranks.retain(|&rank| {
            let member = &mut self.members[rank];
            let free = member.can_answer() && !member.owes_answer();
            member.asked = if free { self.query } else { member.asked };
            free
        });
        ranks.into_iter().map(|rank| (rank, ToRank::Query(self.query))).collect()
    }

    /// The queries to send before printing the [`table`](Self::table).
    pub fn survey(&mut self) -> Vec<(usize, ToRank)> {
        self.queries((0..self.members.len()).collect())
    }

    /// Whether every query has been answered. A stopped rank never answers.
    pub fn is_surveyed(&self) -> bool {
        !self.members.iter().any(Member::owes_answer)
    }

    /// Who waits for what, for a job that has run out of time. Each line ends with a newline.
    pub fn table(&self) -> String {
        let standing = |member: &Member| {
            if member.owes_answer() {
                member.standing("does not answer: it may be stopped")
            } else if member.can_answer() && !member.snapshot.calls.is_empty() {
                Standing::Waiting(member.snapshot.clone())
            } else {
                member.standing("running, outside the library")
            }
        };
        table::table(&self.members.iter().map(standing).collect::<Vec<_>>())
    }

    /// What the ranks that said goodbye left undone, for the end of a job.
    pub fn audit(&self) -> Audit {
        Audit::of(&self.farewells())
    }

    fn farewells(&self) -> Vec<Option<&Farewell>> {
        self.members.iter().map(|it| it.farewell.as_ref()).collect()
    }

    /// Gives the steering back, with the decisions of the run.
    pub fn into_steering(mut self) -> Option<Steering> {
        let mut steering = self.steering.take()?;
        // A rank cannot tell what it would have made of messages that came after its end.
        let farewells = self.farewells();
        audit::late_mail(&farewells).for_each(|(mail, _)| steering.outdate_all(mail.peer));
        self.ranks(|it| it.farewell.is_none()).into_iter().for_each(|it| steering.outdate_all(it));
        Some(steering)
    }
}
