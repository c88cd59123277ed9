//! Admits calls, and tells the recorder what they do. Where the job has no recorder, each hook
//! costs one branch at most.

use std::hint::cold_path;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering::Relaxed;

use super::{Entered, Goal, Rank, State};
use crate::call::Call;
use crate::engine::OpId;
use crate::error::Result;
use crate::frame::Peer;
use crate::recorder::{Extent, Mail, Recorder};

impl State {
    /// Whether the job is being recorded.
    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    fn refuses(&self) -> bool {
        self.occupant.is_some() || self.ended.is_some()
    }

    /// False if the call is refused.
    #[inline(never)]
    fn begin(&mut self, call: &Call, extent: Extent) -> bool {
        let admitted = !self.refuses();
        self.wary = !admitted || self.is_recording();
        if let (true, Some(recorder)) = (admitted, &mut self.recorder) {
            recorder.begin(call, extent);
        }
        admitted
    }

    /// Notes the send that has just been started.
    #[inline(always)]
    pub fn note_send(&mut self, to: Peer) {
        if self.is_recording() {
            cold_path();
            self.record_send(to);
        }
    }

    #[inline(never)]
    fn record_send(&mut self, peer: Peer) {
        let (Some(recorder), Some((call, envelope, number))) =
            (&mut self.recorder, self.engine.latest_send(peer))
        else {
            return;
        };
        recorder.sent(call, Mail { peer, tag: envelope.tag, bytes: envelope.bytes, number });
    }

    /// Notes that the call has looked at an operation, which may be done.
    #[inline(always)]
    pub fn note_operation(&mut self, id: OpId) {
        if self.is_recording() {
            cold_path();
            self.record_operation(id);
        }
    }

    #[inline(never)]
    fn record_operation(&mut self, id: OpId) {
        let Some(recorder) = &mut self.recorder else { return };
        let operation = &mut self.engine.operations[id];
        if !operation.done {
            return recorder.awaits(operation.key.peer());
        }
        let order = std::mem::take(&mut operation.order);
        if order != 0 {
            let (envelope, number) = (operation.envelope, operation.number);
            let (peer, tag, bytes) = (envelope.peer, envelope.tag, envelope.bytes);
            let mail = operation.has_message().then_some(Mail { peer, tag, bytes, number });
            let peer = mail.map(|mail| mail.peer).or(operation.key.peer());
            match operation.is_step() {
                true => recorder.stepped(&self.engine.labels[operation.label].call, peer, mail),
                false => recorder.done(peer, order, mail),
            }
        }
    }

    /// Whether some call has been recorded as finding this operation done.
    pub fn has_noted(&self, id: OpId) -> bool {
        let operation = &self.engine.operations[id];
        operation.done && operation.order == 0
    }

    /// Notes whom the call waits for.
    #[inline(always)]
    pub fn note_awaited(&mut self, peer: impl FnOnce(&Self) -> Option<Peer>) {
        if self.is_recording() {
            cold_path();
            let peer = peer(self);
            self.recorder.iter_mut().for_each(|recorder| recorder.awaits(peer));
        }
    }

    /// Notes whom a call that is going to sleep waits for, in case it never returns.
    pub(super) fn note_goal(&mut self, goal: &Goal) {
        self.note_awaited(|state| match goal {
            Goal::All(ids) | Goal::Any(ids) => {
                let operations = ids.iter().map(|&id| &state.engine.operations[id]);
                operations.filter(|it| !it.done).find_map(|it| it.key.peer())
            }
            Goal::Message(key) => key.peer(),
            Goal::Meeting { attendance, peers, .. } => {
                attendance.absent().next().map(|at| peers[at])
            }
            Goal::Pick(_) | Goal::Survivors(_) => None,
        });
    }

    /// When the call came, for other ranks to see who was last. Zero if nothing is recorded.
    #[inline(always)]
    pub fn arrival_time(&mut self) -> u32 {
        self.recorder.as_mut().map_or(0, |recorder| recorder.short_time())
    }

    /// Notes the end of a meeting at a board, to which `peer` came after this rank and all others.
    #[inline(never)]
    pub fn record_meeting(&mut self, call: &Call, peer: Option<Peer>) {
        self.recorder.iter_mut().for_each(|recorder| recorder.stepped(call, peer, None));
    }

    #[inline]
    pub(super) fn record_return(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.end_turn(self.missed_poll.as_ref().map(|(call, _)| call.site.address()));
        }
    }
}

impl Entered<'_> {
    /// Whether a call takes more than to go ahead.
    #[inline(always)]
    pub fn is_wary(&self) -> bool {
        debug_assert!(self.wary || !self.refuses());
        self.wary
    }

    /// Begins a call that ends with this turn of the lock. Fails if the program may not make one.
    #[inline(always)]
    pub fn admit(&mut self, call: &Call) -> Result<()> {
        self.admit_for(call, Extent::OneTurn)
    }

    /// The same for a call that lasts until [`Rank::end_collective`].
    #[inline(always)]
    pub fn admit_collective(&mut self, call: &Call) -> Result<()> {
        self.admit_for(call, Extent::Collective)
    }

    #[inline(always)]
    fn admit_for(&mut self, call: &Call, extent: Extent) -> Result<()> {
        if self.is_wary() {
            cold_path();
            // A copy, so that the caller's can stay in registers.
            let call = &{ *call };
            if !self.state.begin(call, extent) {
                return Err(self.rank.refusal(self, call));
            }
        }
        Ok(())
    }

    /// Fails if the program may not make a call now. Records nothing.
    pub fn check(&self, call: &Call) -> Result<()> {
        if self.refuses() { Err(self.rank.refusal(self, call)) } else { Ok(()) }
    }
}

impl Rank {
    /// Has all calls from now on recorded in the launcher's journal.
    pub fn start_recording(&self, journal: OwnedFd) -> io::Result<()> {
        let mut state = self.step();
        state.recorder = Some(Recorder::open(journal, self.settings.hosts.len())?);
        state.wary = true;
        self.recording.store(true, Relaxed);
        Ok(())
    }

    /// Ends what [`Entered::admit_collective`] has begun.
    #[inline(always)]
    pub fn end_collective(&self) {
        if self.recording.load(Relaxed) {
            cold_path();
            self.record_end_of_collective();
        }
    }

    #[inline(never)]
    fn record_end_of_collective(&self) {
        self.step().recorder.iter_mut().for_each(|recorder| recorder.end_collective());
    }

    /// Begins a region on this thread, and gives the number of the visit if it is recorded.
    #[inline]
    pub fn begin_region(&self, call: &Call, name: &str) -> Option<u64> {
        if !self.recording.load(Relaxed) {
            return None;
        }
        self.step().recorder.as_mut().map(|recorder| recorder.begin_region(call, name))
    }

    /// Ends a visit's region, or with `None` this thread's innermost.
    #[inline]
    pub fn end_region(&self, visit: Option<u64>) {
        if self.recording.load(Relaxed) {
            self.step().recorder.iter_mut().for_each(|recorder| recorder.end_region(visit));
        }
    }
}
