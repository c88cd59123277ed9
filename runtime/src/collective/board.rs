//! Small collectives in one step on one host: each rank posts its data, and reads everyone's.
//!
//! That takes one cache miss for each other rank, all at once, where messages take log₂ n steps in
//! a row. On a crowded host it takes one turn on a core for each rank, and not one for each step.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::whole_tree::combine;
use super::{Reduce, Team, bcast_binomial, table};
use crate::engine::Key;
use crate::error::Result;
use crate::kernel::Operand;
use crate::memory;
use crate::os::cores::current_core;
use crate::progress::{CROWDED_SPINS, Entered, Goal, State};
use crate::transport::shm::{Meeting, Seat};

/// A communicator's place at a board.
#[derive(Default)]
pub struct Seating {
    /// The first collective goes by messages, so a communicator that is used once takes no board.
    used: AtomicBool,
    /// `None` if the ranks share no memory, or all boards were taken.
    seat: OnceLock<Option<Seat>>,
}

/// Has the first rank claim a board, and tell the others which.
#[cold]
fn take_seat<'a>(team: &Team<'a>) -> Result<Option<&'a Seat>> {
    let seating = &team.placement.seating;
    if !seating.used.swap(true, Relaxed) {
        return Ok(None);
    }
    let mut peers = team.members.peers();
    let state = team.rank.step();
    // A board has no way to fail a wait for a rank that has died.
    let needs_messages = team.rank.settings.steered || team.rank.settings.keep_going;
    if needs_messages || !peers.all(|peer| state.transport.shm.is_neighbour(peer)) {
        return Ok(seating.seat.get_or_init(|| None).as_ref());
    }
    let claimed = (team.me == 0).then(|| state.transport.shm.claim_board(team.size)).flatten();
    drop(state);
    let mut number = claimed.unwrap_or(usize::MAX).to_ne_bytes();
    team.run(bcast_binomial::<2>(team, &mut number, 0))?;
    let board = team.rank.step().transport.shm.board(usize::from_ne_bytes(number));
    // SAFETY: the board was claimed for this team, whose ranks all have their own numbers.
    let seat = board.map(|board| unsafe { board.seat(team.me, team.size) });
    Ok(seating.seat.get_or_init(|| seat).as_ref())
}

/// Posts `data`, which if it is in `output` is that `part` of it. Once all have posted, `read` fills
/// `output`. If this is false, the collective is to go by messages: there
/// is no board, or the ranks disagree, which messages will turn into an error or allow.
#[inline(always)]
fn meet(
    team: &Team<'_>,
    data: Operand<'_>,
    output: &mut [u8],
    part: Range<usize>,
    read: impl FnOnce(&Meeting<'_>, &mut [u8]),
) -> Result<bool> {
    let Some(seat) = seat(team)? else { return Ok(false) };
    let post = Post { seat, bytes: data.or(&output[part.clone()]).len(), sizes: 0 };
    meet_at(team, post, output, |post, output| memory::copy(post, data.or(&output[part])), read)
}

/// The team's seat, if it has one or can have one now.
#[inline(always)]
pub(super) fn seat<'a>(team: &Team<'a>) -> Result<Option<&'a Seat>> {
    match team.placement.seating.seat.get() {
        Some(seat) => Ok(seat.as_ref()),
        None => take_seat(team),
    }
}

/// Where a rank posts, and how much.
pub(super) struct Post<'a> {
    pub seat: &'a Seat,
    pub bytes: usize,
    /// A digest of the sizes that ranks must agree on, besides the one in the stamp.
    pub sizes: u64,
}

/// As [`meet`], where `write` makes the post, given `output`.
#[inline(always)]
pub(super) fn meet_at(
    team: &Team<'_>,
    Post { seat, bytes, sizes }: Post<'_>,
    output: &mut [u8],
    write: impl FnOnce(&mut [u8], &[u8]),
    read: impl FnOnce(&Meeting<'_>, &mut [u8]),
) -> Result<bool> {
    // While a rank spins, only ranks of other communicators can be kept from its core.
    let minds_core = team.placement.crowded && team.size == team.rank.on_host;
    let core = minds_core.then(current_core);
    let mut state = team.rank.step();
    let terms = state.engine.terms_of(&team.round) ^ sizes;
    let arrived = state.arrival_time();
    // SAFETY: the rank's lock keeps posts apart.
    let Some(meeting) = (unsafe {
        seat.post(terms, bytes, core.unwrap_or(0), arrived, |post| write(post, output))
    }) else {
        return Ok(false);
    };
    state.transport.shm.fence_after_post(team.rank.fences);

    if !state.meet_directly(&meeting, core) {
        await_rest(team, &mut state, &meeting, core)?;
    }
    if state.is_recording() {
        let last = meeting.last_after(arrived).and_then(|rank| team.members.peer(rank));
        state.record_meeting(team.call, last);
    }
    if meeting.must_wake() {
        let peers = team.members.peers();
        peers.for_each(|peer| state.transport.shm.rouse(peer));
    }
    drop(state);
    if meeting.is_agreed() {
        read(&meeting, output);
    }
    Ok(meeting.is_agreed())
}

/// Waits for the last posts, or for a message in place of one. A rank that knows its `core` keeps
/// it for as long as none of the absent ranks needs it.
#[inline(never)]
fn await_rest(
    team: &Team<'_>,
    state: &mut Entered<'_>,
    meeting: &Meeting<'_>,
    core: Option<u32>,
) -> Result<()> {
    let mut spins = CROWDED_SPINS;
    let ready = |state: &mut State| {
        meeting.spin_while_core_is_free(core, &mut spins)
            || meeting.first_absent().is_none_or(|absent| {
                // One that has sent a message instead will never post.
                has_sent(team, state, absent)
                    && meeting.first_absent().is_none_or(|it| it == absent)
            })
    };
    state.block_on(team.call, ready, || Goal::Meeting {
        attendance: meeting.ask_to_be_woken(),
        round: team.round,
        peers: team.members.peers().collect(),
    })
}

/// Whether `rank` has sent a message in this collective.
#[inline(always)]
fn has_sent(team: &Team<'_>, state: &mut State, rank: usize) -> bool {
    let key = || Key::new(team.round.context, team.members.peer(rank), Some(team.round.sequence));
    !state.engine.unexpected.is_empty() && state.engine.unexpected.peek(&key()).is_some()
}

/// False if it has done nothing, and the collective is to go by messages.
#[inline]
pub fn barrier(team: &Team<'_>) -> Result<bool> {
    meet(team, Operand::Output, &mut [], 0..0, |_, _| ())
}

/// See [`barrier`].
#[inline]
pub fn allreduce(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
) -> Result<bool> {
    meet(team, input, output, 0..output.len(), |meeting, output| {
        if team.size == 2 {
            // The line of this rank's own post is on the other's core by now.
            let other = Operand::Bytes(meeting.post_of(1 - team.me));
            let (left, right) = if team.me == 0 { (input, other) } else { (other, input) };
            return operator.apply(output, left, right);
        }
        let shares = table::shares_result(team, operator);
        if shares && let Some(result) = meeting.summary() {
            return memory::copy(output, result);
        }
        combine(team.size, |rank| meeting.post_of(rank), output, operator);
        if shares {
            meeting.share_summary(output);
        }
    })
}

/// See [`barrier`]. Every block has `bytes` bytes.
#[inline]
pub fn allgather(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    bytes: usize,
) -> Result<bool> {
    let block = |rank: usize| rank * bytes..(rank + 1) * bytes;
    meet(team, input, output, block(team.me), |meeting, output| {
        input.copy_to(&mut output[block(team.me)]);
        team.others()
            .for_each(|rank| memory::copy(&mut output[block(rank)], meeting.post_of(rank)));
    })
}

/// See [`allgather`].
#[inline]
pub fn alltoall(
    team: &Team<'_>,
    input: Operand<'_>,
    output: &mut [u8],
    bytes: usize,
) -> Result<bool> {
    let block = |rank: usize| rank * bytes..(rank + 1) * bytes;
    meet(team, input, output, 0..output.len(), |meeting, output| {
        if let Operand::Bytes(input) = input {
            memory::copy(&mut output[block(team.me)], &input[block(team.me)]);
        }
        for rank in team.others() {
            memory::copy(&mut output[block(rank)], &meeting.post_of(rank)[block(team.me)]);
        }
    })
}
