//! What becomes of operations when ranks die and the job goes on.
//!
//! Starting a receive does not look for the dead. Instead a wait that drags on, or a poll that
//! finds nothing, sweeps the table for operations that can no longer end.

use rustc_hash::FxHashSet;

use super::Engine;
use super::key::Key;
use super::label::LabelId;
use super::link::Route;
use super::operation::{OpId, Operation, Work};
use super::send::{Address, Outgoing};
use super::wire::is_collective;
use crate::NOBODY;
use crate::call::Call;
use crate::error::{Error, Fault};
use crate::frame::{Header, Peer};

/// The ranks that have died, and what the program has been told of them.
#[derive(Default)]
pub struct Casualties {
    /// In the order of their deaths.
    dead: Vec<Peer>,
    /// The communicators on which a wildcard has failed for a rank, which it does only once.
    told: FxHashSet<(u64, Peer)>,
    /// Those that an error or a shrink has shown to the program.
    pub noticed: FxHashSet<Peer>,
}

impl Casualties {
    /// Whether any rank has died.
    #[inline(always)]
    pub fn any(&self) -> bool {
        !self.dead.is_empty()
    }
}

impl Engine {
    /// Notes that `peer` has died. The messages that it sent whole can still be received.
    pub fn peer_died(&mut self, peer: Peer) {
        self.casualties.dead.push(peer);
        let link = self.links.to(peer);
        // With no label announced, every send to it leaves the quick path.
        (link.dead, link.gone, link.announced) = (true, true, LabelId::default());
        self.sweep();
    }

    pub(super) fn is_dead(&self, peer: Peer) -> bool {
        self.links.get(peer).is_some_and(|link| link.dead)
    }

    /// The first member of a communicator to have died, of those that are `wanted`.
    fn dead_member(&self, context: u64, wanted: impl Fn(Peer) -> bool) -> Option<Peer> {
        let (_, members) = self.records.communicators.get(&(context & !1))?;
        self.casualties.dead.iter().copied().find(|&it| members.rank(it).is_some() && wanted(it))
    }

    /// The dead rank for whose sake a wait with this key must fail. A collective fails for any
    /// member, since the ranks that it waits for may have given up.
    pub fn dooms(&self, key: &Key) -> Option<Peer> {
        let member = match key.peer() {
            _ if is_collective(key.context) => self.dead_member(key.context, |_| true),
            None => self
                .dead_member(key.context, |it| !self.casualties.told.contains(&(key.context, it))),
            Some(_) => None,
        };
        member.or(key.peer().filter(|&peer| self.is_dead(peer)))
    }

    /// Fails if a member of the communicator has died.
    #[cold]
    pub fn require_members(&mut self, call: &Call, context: u64) -> Result<(), Error> {
        self.dead_member(context, |_| true)
            .map_or(Ok(()), |it| Err(self.failed(call, context, it, "")))
    }

    /// The error for a call with this key that involves `dead`.
    #[cold]
    pub fn bereavement(&mut self, call: &Call, key: &Key, dead: Peer) -> Error {
        if key.peer().is_none() {
            self.casualties.told.insert((key.context, dead));
        }
        self.failed(call, key.context, dead, "")
    }

    /// The error for a call that waits for ranks which have gone on to `shrink`.
    #[cold]
    pub fn desertion(&mut self, call: &Call, context: u64) -> Error {
        let dead = self.dead_member(context, |_| true).unwrap_or(self.casualties.dead[0]);
        self.failed(call, context, dead, ", and the ranks that this call waits for are in shrink")
    }

    fn failed(&mut self, call: &Call, context: u64, dead: Peer, more: &str) -> Error {
        self.casualties.noticed.insert(dead);
        let members = self.records.communicators.get(&(context & !1));
        let rank = members.and_then(|(_, members)| members.rank(dead)).unwrap_or(NOBODY);
        let fault = Fault::new(self.me, call, format_args!("rank {} has died{more}", dead.0));
        Error::RankFailed { rank, fault }
    }

    /// A send to a dead rank: an operation that has failed already.
    #[cold]
    pub(super) fn refuse_send(
        &mut self,
        Address { label, context, to, tag, stamp }: Address,
    ) -> OpId {
        let header = Header { context, tag, ..Header::default() };
        let outgoing = Outgoing { header, loan: None, sent: None, awaits: None, queued: false };
        let id = self.operations.insert(
            label,
            Key::new(context, Some(to), Some(tag)),
            stamp,
            Work::Send(outgoing),
        );
        self.fail(id, to);
        self.operations.retire(id);
        id
    }

    fn fail(&mut self, id: OpId, dead: Peer) {
        let operation = &self.operations[id];
        if !operation.done && !operation.abandoned {
            let (call, key) = (self.labels[operation.label].call, operation.key);
            let error = self.bereavement(&call, &key, dead);
            self.operations[id].failure = Some(Box::new(error));
        }
    }

    /// Fails the operations that a death keeps from ending. A send to a dead rank is done after
    /// the next flush, which drops its payload.
    #[cold]
    pub fn sweep(&mut self) {
        let sends_or_fills = |(_, operation): &(OpId, &Operation)| {
            !operation.retired
                && (matches!(operation.work, Work::Send(_)) || operation.has_message())
        };
        let paired = self.operations.iter().filter(sends_or_fills).map(|(id, _)| id);
        // The others are in the order posted, so it is the oldest wildcard that fails.
        let ids: Vec<OpId> = paired.chain(self.posted.ids().map(OpId)).collect();
        for id in ids {
            let operation = &self.operations[id];
            let (key, peer) = (operation.key, operation.envelope.peer);
            let is_send = matches!(operation.work, Work::Send(_));
            if !is_send && !operation.has_message() {
                if let Some(dead) = self.dooms(&key) {
                    self.fail(id, dead);
                    self.cancel(id);
                }
            } else if self.is_dead(peer) {
                self.fail(id, peer);
                if is_send { self.answered(peer, id.0.into()) } else { self.stop_filling(id, peer) }
            } else if is_collective(key.context)
                && !operation.done
                && !operation.abandoned
                && let Some(dead) = self.dooms(&key)
            {
                // The peer lives, so what has started between the two goes on, without the buffer.
                self.fail(id, dead);
                if is_send {
                    self.recall_send(id)
                } else {
                    self.recall_receive(id)
                }
                self.operations.complete(id);
            }
        }
    }

    /// Ends a receive whose sender died in the middle of the message.
    fn stop_filling(&mut self, id: OpId, sender: Peer) {
        let routes = &mut self.links.to(sender).routes;
        routes.retain(|_, route| !matches!(route, Route::Receive(other) if *other == id));
        self.operations.retire(id);
    }
}
