//! All that a rank's lock guards, and the step that moves its messages on. It never waits.

use pcdp_protocol::Survivors;
use slab::Slab;

use super::manners::Manners;
use super::steering::Questions;
use super::tasks::Tasks;
use super::wait::Waiter;
use crate::call::Call;
use crate::engine::{Engine, Key};
use crate::recorder::Recorder;
use crate::transport::Transport;

/// All that the lock guards.
pub struct State {
    /// The messages.
    pub engine: Engine,
    /// The ways to the peers.
    pub transport: Transport,
    /// The collectives that run in the background.
    pub tasks: Tasks,
    /// The launcher's answers to `shrink`, until their calls take them.
    pub(super) survivors: Vec<Survivors>,
    /// The calls that have waited long enough to sleep.
    pub(super) waiters: Slab<Waiter>,
    /// The program's threads that wait with the lock let go.
    pub(super) waiting: usize,
    /// The threads that sleep on the bell.
    pub(super) sleepers: usize,
    /// Under `Serialized`, the call that waits.
    pub(super) occupant: Option<Call>,
    /// Why every call fails from now on.
    pub(super) ended: Option<String>,
    /// Set with `occupant`, `ended` or `recorder`, so that a call has one thing to look at.
    pub(super) wary: bool,
    /// Grows whenever anything moves.
    pub(super) epoch: u64,
    /// The epoch that the overseer was last told of, or that it cannot be told of.
    pub(super) reported: u64,
    /// Grows whenever a call joins or leaves `waiters`.
    pub(super) stay: u64,
    /// The latest poll if it found nothing, with its key if it was a probe.
    pub missed_poll: Option<(Call, Option<Key>)>,
    /// In a steered job, the calls that wait for the launcher.
    pub(super) questions: Questions,
    /// Whether more than one of the program's threads can call.
    pub(super) shared: bool,
    /// Whether the helper will look at the rank without being asked.
    pub(super) watched: bool,
    pub(super) manners: Manners,
    pub(super) recorder: Option<Box<Recorder>>,
}

impl State {
    pub(super) fn new(engine: Engine, transport: Transport, manners: Manners) -> Self {
        Self {
            engine,
            transport,
            tasks: Tasks::default(),
            survivors: Vec::new(),
            waiters: Slab::new(),
            waiting: 0,
            sleepers: 0,
            occupant: None,
            ended: None,
            wary: false,
            epoch: 1,
            reported: 0,
            stay: 0,
            missed_poll: None,
            questions: Questions::default(),
            shared: false,
            watched: false,
            recorder: None,
            manners,
        }
    }

    /// Handles some frames and sends some output. True if anything moved.
    #[inline(never)]
    pub fn pump(&mut self) -> bool {
        let Self { engine, transport, .. } = self;
        let mut moved = transport.poll(engine);
        if engine.has_output() {
            moved |= engine.flush(transport);
        }
        self.epoch += u64::from(moved);
        moved
    }

    /// Pumps until nothing moves, or until a flood has had its share.
    pub(super) fn catch_up(&mut self) {
        /// More than a ring holds.
        const MAX_PUMPS: usize = 4096;
        let _ = (0..MAX_PUMPS).all(|_| self.pump());
    }

    /// Sends the answers that a new receive has caused.
    #[inline(always)]
    pub fn flush(&mut self) {
        if self.engine.has_output() {
            self.engine.flush(&mut self.transport);
        }
    }

    /// Whether the rank has left its job, or has been stopped.
    pub fn has_ended(&self) -> bool {
        self.ended.is_some()
    }

    /// Whether a peer could be kept waiting if nobody pumps.
    #[inline(always)]
    pub(super) fn has_standing_work(&self) -> bool {
        self.engine.is_busy() || self.transport.holds_output()
    }
}
