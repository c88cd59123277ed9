//! Probes, polls and waits for any request in a steered job: each waits for the launcher's pick.
//!
//! A poll may be told to find nothing although it could, but not twice in a row, so that a loop
//! of polls has two outcomes and not endlessly many.

use pcdp_protocol::{Choice, Pick};
use rustc_hash::FxHashSet;

use super::{Entered, Goal, State};
use crate::call::Call;
use crate::engine::{ArrivalId, Key, OpId, narrow};
use crate::error::Result;

/// What a call chooses among.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Among {
    /// The senders of messages with this key.
    Messages(Key),
    /// These requests, each with its index in the program's list.
    Requests(Vec<(usize, OpId)>),
}

/// A call that waits for its pick.
struct Question {
    id: u64,
    call: Call,
    among: Among,
    polls: bool,
    answer: Option<Pick>,
}

/// A rank's calls that wait for picks.
#[derive(Default)]
pub struct Questions {
    open: Vec<Question>,
    /// The polls, by site, that found nothing last time.
    missed: FxHashSet<(usize, Among)>,
}

impl State {
    /// What the open question at `at` can be answered with.
    fn picks(&mut self, at: usize) -> Vec<Pick> {
        let Question { call, among, polls, .. } = &self.questions.open[at];
        let engine = &mut self.engine;
        // What the program has once been shown does not go away again.
        let (mut picks, shown) = match among {
            Among::Messages(key) => (engine.probe_picks(key), engine.unexpected.has_shown(key)),
            Among::Requests(requests) => {
                let done = requests.iter().filter(|(_, id)| engine.operations[*id].done);
                let shown = requests.iter().any(|(_, id)| engine.operations[*id].shown);
                (done.map(|&(index, _)| Pick::Request(index)).collect(), shown)
            }
        };
        let again = || self.questions.missed.contains(&(call.site.address(), among.clone()));
        if *polls && !shown && !again() {
            picks.push(Pick::Nothing);
        }
        picks
    }

    /// Everything that waits for the launcher's decision, by id.
    pub(super) fn choices(&mut self) -> Vec<Choice> {
        let mut choices = self.engine.receive_choices();
        for at in 0..self.questions.open.len() {
            if let Question { id, call, polls, answer: None, .. } = self.questions.open[at] {
                let (name, place) = (call.name.into(), call.site.to_string());
                choices.push(Choice { id, name, place, picks: self.picks(at), polls });
            }
        }
        choices.sort_by_key(|choice| choice.id);
        choices
    }

    /// What the question with this id chooses among, unless it has its answer.
    pub(super) fn unanswered(&self, id: u64) -> Option<&Among> {
        let question = self.questions.open.iter().find(|it| it.id == id && it.answer.is_none());
        question.map(|question| &question.among)
    }

    /// Acts on the launcher's decision.
    pub(super) fn decide(&mut self, id: u64, pick: Pick) {
        if let Some(at) = self.questions.open.iter().position(|question| question.id == id) {
            let offered = self.picks(at);
            let question = &mut self.questions.open[at];
            question.answer = Some(pick);
            match &question.among {
                Among::Messages(key) => self.engine.watch(id, *key, offered),
                Among::Requests(requests) => {
                    if requests.iter().any(|(_, id)| !self.engine.operations[*id].done) {
                        self.engine.gate.outdated.push(id);
                    }
                }
            }
        } else if let Pick::Source(source) = pick {
            self.engine.settle_receive(id, source);
        }
        self.flush();
        self.epoch += 1;
    }
}

impl Entered<'_> {
    fn ask(&mut self, call: &Call, among: Among, polls: bool) -> Result<Option<Pick>> {
        let id = self.engine.gate.new_choice();
        self.questions.open.push(Question { id, call: *call, among, polls, answer: None });
        let waited = self.block_on(call, |state| state.unanswered(id).is_none(), || Goal::Pick(id));
        let Questions { open, missed } = &mut self.questions;
        let question = open.extract_if(.., |it| it.id == id).next().expect("it was added above");
        let poll = (call.site.address(), question.among);
        match question.answer {
            Some(Pick::Nothing) => missed.insert(poll),
            _ => missed.remove(&poll),
        };
        waited.map(|()| question.answer)
    }

    /// The index of the request that is to count as done. Only a poll can get `None`.
    #[cold]
    pub fn pick_request(
        &mut self,
        call: &Call,
        requests: Vec<(usize, OpId)>,
        polls: bool,
    ) -> Result<Option<usize>> {
        let picked = self.ask(call, Among::Requests(requests.clone()), polls)?;
        let found = requests.into_iter().find(|&(index, _)| picked == Some(Pick::Request(index)));
        Ok(found.map(|(index, id)| {
            self.engine.operations[id].shown = true;
            index
        }))
    }

    /// Whether a request is to count as done. Once it has, it always does.
    #[cold]
    pub fn pick_test(&mut self, call: &Call, id: OpId) -> bool {
        // If the job is stopped, `wait` will say why.
        self.engine.operations[id].shown
            || !matches!(self.pick_request(call, vec![(0, id)], true), Ok(None))
    }

    /// The message that a probe is to find, and which it takes out of the queue if it
    /// `sets_aside`. Only a poll can get `None`.
    #[cold]
    pub fn pick_message(
        &mut self,
        call: &Call,
        key: Key,
        polls: bool,
        sets_aside: bool,
    ) -> Result<Option<ArrivalId>> {
        let Some(Pick::Source(source)) = self.ask(call, Among::Messages(key), polls)? else {
            return Ok(None);
        };
        let (unexpected, key) = (&mut self.engine.unexpected, narrow(&key, source));
        Ok(if sets_aside { unexpected.unqueue(&key) } else { unexpected.show(&key) })
    }
}
