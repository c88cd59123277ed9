//! Large collectives on one host, a segment at a time through the [board](super::board).
//!
//! What many ranks need is written to shared memory once, where messages write it once for each,
//! and the program's buffers are passed over once. Ranks write a segment while others still read
//! the last. Each function is false if it has done nothing, and messages must do the work.

use std::cell::RefCell;
use std::ops::Range;

use super::board::{Post, meet_at, seat};
use super::scratch::Scratch;
use super::whole_tree::combine;
use super::{Blocks, Reduce, Team, table};
use crate::engine::digest;
use crate::error::Result;
use crate::kernel::Operand;
use crate::memory;
use crate::transport::shm::Seat;

/// The team's seat and the size of a segment, which is `wanted` or as near as the board allows.
/// `None` unless the data takes one post, or posts are large.
fn segments<'a>(team: &Team<'a>, wanted: usize, bytes: usize) -> Result<Option<(&'a Seat, usize)>> {
    let seat = seat(team)?.filter(|seat| seat.is_wide() || bytes <= seat.room());
    Ok(seat.map(|seat| (seat, wanted.min(seat.room()))))
}

/// Piece `index` of `whole`, which is empty past its end.
#[inline]
fn piece(whole: Range<usize>, bytes: usize, index: usize) -> Range<usize> {
    let start = |index: usize| whole.end.min(whole.start + index * bytes);
    start(index)..start(index + 1)
}

fn copy_to_start(to: &mut [u8], from: &[u8]) {
    to[..from.len()].copy_from_slice(from);
}

fn copy_from_start(to: &mut [u8], from: &[u8], is_cold: bool) {
    memory::copy_out(to, &from[..to.len()], is_cold);
}

/// As [`bcast`](super::bcast).
pub fn bcast(team: &Team<'_>, wanted: usize, data: &mut [u8], root: usize) -> Result<bool> {
    let Some((seat, segment)) = segments(team, wanted, data.len())? else { return Ok(false) };
    let is_root = team.me == root;
    for index in 0..data.len().div_ceil(segment).max(1) {
        let part = piece(0..data.len(), segment, index);
        let post = Post { seat, bytes: part.len(), sizes: data.len() as u64 };
        let write = |post: &mut [u8], data: &[u8]| {
            if is_root {
                post.copy_from_slice(data);
            }
        };
        let met = meet_at(team, post, &mut data[part], write, |meeting, data| {
            if !is_root {
                data.copy_from_slice(meeting.post_of(root));
            }
        })?;
        if !met {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As [`scatter`](super::scatter), for equal blocks. The root's post has a slot for each rank.
pub fn scatter(
    team: &Team<'_>,
    wanted: usize,
    input: &[u8],
    block: usize,
    output: &mut [u8],
    root: usize,
) -> Result<bool> {
    let Some((seat, segment)) = segments(team, wanted, team.size * block)? else {
        return Ok(false);
    };
    let (is_root, slot) = (team.me == root, (segment / team.size).min(block));
    if slot == 0 {
        return Ok(false);
    }
    for index in 0..block.div_ceil(slot) {
        let source = |rank| &input[piece(Blocks::Equal(block).of(rank), slot, index)];
        let post = Post { seat, bytes: slot * team.size, sizes: 0 };
        let write = |post: &mut [u8], _: &[u8]| {
            for to in team.others().filter(|_| is_root) {
                copy_to_start(&mut post[to * slot..], source(to));
            }
        };
        // A root that leaves its own block where it is has no output.
        let part = piece(0..block.min(output.len()), slot, index);
        let met = meet_at(team, post, &mut output[part], write, |meeting, output| {
            let own = if is_root { source(root) } else { &meeting.post_of(root)[team.me * slot..] };
            copy_from_start(output, own, false);
        })?;
        if !met {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As [`gather`](super::gather), or with no `root` as [`allgather`](super::allgather). Every rank must
/// know all the `blocks`.
pub fn gather(
    team: &Team<'_>,
    wanted: usize,
    input: Operand<'_>,
    output: &mut [u8],
    blocks: Blocks<'_>,
    root: Option<usize>,
) -> Result<bool> {
    let longest = (0..team.size).map(|rank| blocks.of(rank).len()).max().unwrap_or(0);
    let Some((seat, segment)) = segments(team, wanted, longest)? else { return Ok(false) };
    let (sizes, collects) = (blocks.digest(team.size), root.is_none_or(|root| root == team.me));
    let is_cold = table::is_cold(team, blocks.total(team.size));
    for index in 0..longest.div_ceil(segment).max(1) {
        let place = |rank| piece(blocks.of(rank), segment, index);
        let part = piece(0..blocks.of(team.me).len(), segment, index);
        let own = input.part(part.clone());
        let post = Post { seat, bytes: segment.min(longest), sizes };
        let write = |post: &mut [u8], output: &[u8]| match root {
            None => copy_to_start(post, own.or(&output[place(team.me)])),
            Some(root) if root == team.me => {}
            Some(_) => copy_to_start(post, &input.or(output)[part]),
        };
        let met = meet_at(team, post, output, write, |meeting, output| {
            if collects {
                own.copy_out(&mut output[place(team.me)], is_cold);
                for rank in team.others() {
                    copy_from_start(&mut output[place(rank)], meeting.post_of(rank), is_cold);
                }
            }
        })?;
        if !met {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As [`alltoall`](super::alltoall), for equal blocks. A post has a slot for each rank.
pub fn alltoall(
    team: &Team<'_>,
    wanted: usize,
    input: Operand<'_>,
    output: &mut [u8],
    block: usize,
) -> Result<bool> {
    let Some((seat, segment)) = segments(team, wanted, output.len())? else { return Ok(false) };
    let slot = (segment / team.size).min(block);
    if slot == 0 {
        return Ok(false);
    }
    let is_cold = table::is_cold(team, output.len());
    for index in 0..block.div_ceil(slot) {
        let place = |rank| piece(Blocks::Equal(block).of(rank), slot, index);
        let post = Post { seat, bytes: slot * team.size, sizes: 0 };
        let write = |post: &mut [u8], output: &[u8]| {
            for to in team.others() {
                copy_to_start(&mut post[to * slot..], &input.or(output)[place(to)]);
            }
        };
        let met = meet_at(team, post, output, write, |meeting, output| {
            input.part(place(team.me)).copy_out(&mut output[place(team.me)], is_cold);
            for from in team.others() {
                copy_from_start(
                    &mut output[place(from)],
                    &meeting.post_of(from)[team.me * slot..],
                    is_cold,
                );
            }
        })?;
        if !met {
            return Ok(false);
        }
    }
    Ok(true)
}

/// As [`reduce`](super::reduce), or with no `root` as [`allreduce`](super::allreduce).
///
/// Each rank combines one slice of every segment. Its post has the others' slices of its input,
/// and in its own slot its result for the segment before.
pub fn reduce(
    team: &Team<'_>,
    wanted: usize,
    input: Operand<'_>,
    output: &mut [u8],
    operator: &dyn Reduce,
    root: Option<usize>,
) -> Result<bool> {
    let (me, size, item) = (team.me, team.size, operator.item_bytes());
    let (bytes, collects) = (input.or(output).len(), root.is_none_or(|root| root == me));
    let Some((seat, segment)) = segments(team, wanted, bytes)? else { return Ok(false) };
    let slot = (segment / size / item).min((bytes / item).div_ceil(size)) * item;
    if slot == 0 {
        return Ok(false);
    }
    let slice = |index: usize, rank: usize| piece(0..bytes, slot, index * size + rank);
    // The result is worked out apart from `output` if that is the input, or if there is none.
    let direct = collects && matches!(input, Operand::Bytes(_));
    let apart = RefCell::new(Scratch::new(if direct { 0 } else { slot }));
    let is_cold = table::is_cold(team, output.len());
    for index in 0..=bytes.div_ceil(slot * size) {
        let (result, own) =
            (|rank| index.checked_sub(1).map_or(0..0, |it| slice(it, rank)), slice(index, me));
        // The slot tells this apart from the whole of the data, which has the same stamp.
        let post = Post { seat, bytes: slot * size, sizes: digest((slot, bytes)) };
        let write = |post: &mut [u8], output: &[u8]| {
            match root {
                Some(root) if root == me => {}
                _ if collects => copy_to_start(&mut post[me * slot..], &output[result(me)]),
                _ => copy_to_start(&mut post[me * slot..], &apart.borrow()[..result(me).len()]),
            }
            for to in team.others() {
                copy_to_start(&mut post[to * slot..], &input.or(output)[slice(index, to)]);
            }
        };
        let met = meet_at(team, post, output, write, |meeting, output| {
            for from in team.others().filter(|_| collects) {
                copy_from_start(
                    &mut output[result(from)],
                    &meeting.post_of(from)[from * slot..],
                    is_cold,
                );
            }
            let posted = |rank| &meeting.post_of(rank)[me * slot..][..own.len()];
            match input {
                _ if own.is_empty() => {}
                Operand::Bytes(input) if direct => {
                    let operand =
                        |rank| if rank == me { &input[own.clone()] } else { posted(rank) };
                    combine(size, operand, &mut output[own.clone()], operator);
                }
                _ => {
                    let (mine, apart) =
                        (&input.or(output)[own.clone()], &mut apart.borrow_mut()[..own.len()]);
                    combine(
                        size,
                        |rank| if rank == me { mine } else { posted(rank) },
                        apart,
                        operator,
                    );
                    if collects {
                        output[own.clone()].copy_from_slice(apart);
                    }
                }
            }
        })?;
        if !met {
            return Ok(false);
        }
    }
    Ok(true)
}
