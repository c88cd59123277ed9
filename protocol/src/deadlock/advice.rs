//! What probably went wrong in a deadlock, and its usual cure. None of this affects the verdict.

use std::collections::{BTreeMap, HashSet};

use super::words::{self, abridge, comm_name, ranks, verb};
use super::{Deadlock, Standing, collectives};
use crate::{Collective, Message, Operation, RankSet, Unbuffered, Wait};

const MOST_CLUES: usize = 4;

const SAME_COLLECTIVES: &str = "every rank of a communicator must call the same collectives, \
    in the same order.\nLook for one inside a branch or a loop that depends on the rank.";
const MATCH_UP: &str = "give the send and its receive the same tag and communicator, and have each \
    name\nthe other's rank.";
const OUTLIVED: &str = "every receive needs a send, and every send a receive, before the other \
    rank ends.\nCompare the loop counts and early returns on the two sides.";
const SELF_SEND: &str = "a rank that sends to itself must start the receive first, or use \
    sendrecv or isend.";
const SELF_RECEIVE: &str = "no other rank can send this message. Check the source and the number \
    of ranks, or\nstart the send first, with isend.";
const ALL_SEND: &str = "each rank sends before it receives, and the send waits for its receive.\n\
    Use sendrecv, or start the receive first with irecv, or let one rank receive first.";
const ALL_RECEIVE: &str = "each rank waits to receive before it sends. Let one rank send first, or \
    use\nsendrecv, or take what the ranks share in the same order everywhere.";
const REORDER: &str = "reorder the calls on one rank of the cycle, or start them with isend and \
    irecv\nand wait for them together. Take what ranks share in the same order everywhere.";

/// The end of a report.
pub struct Advice {
    /// Facts that point to the fault.
    pub clues: Vec<String>,
    /// What to change, on one or more lines.
    pub cure: String,
}

/// Reads the clues, and picks the cure for the most telling.
pub fn advise(deadlock: &Deadlock) -> Advice {
    let snapshots = deadlock.standings.iter().enumerate();
    let snapshots = snapshots.filter_map(|(rank, standing)| Some((rank, standing.snapshot()?)));
    let mentioned = snapshots.flat_map(|(rank, snapshot)| collectives::mentioned(rank, snapshot));
    let mut disputes = collectives::disagreements(mentioned);
    let mut misses = near_misses(deadlock);
    let mut absences = if disputes.is_empty() { absences(deadlock) } else { Vec::new() };
    let mut buffering = buffering(deadlock);

    let in_cycle = cycle_operations(deadlock);
    let all = |kind: fn(&Operation) -> bool| in_cycle.iter().all(|operation| kind(operation));
    let all_send = all(|operation| matches!(operation, Operation::Send { .. }));
    let all_receive = all(|operation| matches!(operation, Operation::Receive { .. }));
    let cure = match deadlock.cycle.len() {
        _ if !disputes.is_empty() => SAME_COLLECTIVES,
        1 if all_send => SELF_SEND,
        2.. if all_send => ALL_SEND,
        _ if !misses.is_empty() => MATCH_UP,
        0 if !absences.is_empty() => SAME_COLLECTIVES,
        0 if deadlock.standings.len() > 1 => OUTLIVED,
        0 | 1 => SELF_RECEIVE,
        _ if all_receive => ALL_RECEIVE,
        _ if !absences.is_empty() => SAME_COLLECTIVES,
        _ => REORDER,
    };

    abridge(&mut disputes, MOST_CLUES, "disagreements");
    abridge(&mut absences, MOST_CLUES, "collectives");
    abridge(&mut misses, MOST_CLUES, "near misses");
    buffering.truncate(MOST_CLUES);
    Advice { clues: [disputes, absences, misses, buffering].concat(), cure: cure.to_owned() }
}

fn waits(deadlock: &Deadlock) -> impl Iterator<Item = (usize, &Wait)> {
    deadlock.calls().flat_map(|(rank, call)| call.waits.iter().map(move |wait| (rank, wait)))
}

/// For each rank of the cycle, the operation by which it waits for the next.
fn cycle_operations(deadlock: &Deadlock) -> Vec<&Operation> {
    let hops = deadlock.cycle.iter().zip(deadlock.cycle.iter().cycle().skip(1));
    hops.filter_map(|(&rank, &next)| {
        let calls = &deadlock.standings[rank].snapshot()?.calls;
        calls.iter().flat_map(|call| &call.waits).find(|wait| wait.ranks.contains(next))
    })
    .map(|wait| &wait.operation)
    .collect()
}

/// How a message differs from what a receive asks for, if it does in just one way.
fn difference(wait: &Wait, message: &Message) -> Option<String> {
    let (Operation::Receive { source, tag }, None) = (&wait.operation, &message.collective) else {
        return None;
    };
    let other_source = source.filter(|&source| source != message.source);
    let other_tag = tag.filter(|&tag| tag != message.tag);
    match (other_source, other_tag, wait.comm.id != message.comm.id) {
        (None, Some(tag), false) => {
            Some(format!("asks for tag {tag}, but tag {} is waiting", message.tag))
        }
        (Some(source), None, false) => Some(format!(
            "asks for a message from rank {source}, but one from rank {} is waiting",
            message.source
        )),
        (None, None, true) => Some(format!(
            "receives on {}, but a message is waiting on {}",
            comm_name(&wait.comm),
            comm_name(&message.comm)
        )),
        _ => None,
    }
}

/// One near miss for each pair of lines: first those from the very rank that is waited for.
fn near_misses(deadlock: &Deadlock) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut misses = Vec::new();
    for (rank, wait) in waits(deadlock) {
        let unmatched = deadlock.standings[rank].snapshot().map(|state| &state.unmatched);
        for message in unmatched.into_iter().flatten() {
            if let Some(difference) = difference(wait, message)
                && seen.insert((&wait.place, &message.place))
            {
                let (source, sent) = (message.source, words::message(message));
                let text = format!(
                    "near miss: rank {rank} {difference}:\n    rank {source} called {sent}"
                );
                misses.push((!wait.ranks.contains(source), text));
            }
        }
    }
    misses.sort_by_key(|(from_another, _)| *from_another);
    misses.into_iter().map(|(_, text)| text).collect()
}

/// Collectives that wait for ranks which have not called them.
fn absences(deadlock: &Deadlock) -> Vec<String> {
    let has_called = |rank: usize, call: &Collective| match deadlock.standings.get(rank) {
        Some(Standing::Waiting(state) | Standing::Finished(state)) => {
            collectives::mentioned(rank, state).any(|(caller, other)| {
                caller == rank && other.comm.id == call.comm.id && other.sequence >= call.sequence
            })
        }
        Some(Standing::Gone(_)) => false,
        Some(Standing::Live(_)) | None => true,
    };
    let mut absent: BTreeMap<(u64, u32), (&Collective, Vec<usize>)> = BTreeMap::new();
    for (_, wait) in waits(deadlock) {
        if let Operation::Collective(call) = &wait.operation {
            for rank in wait.ranks.iter().filter(|&rank| !has_called(rank, call)) {
                let key = (call.comm.id, call.sequence);
                absent.entry(key).or_insert((call, Vec::new())).1.push(rank);
            }
        }
    }
    let describe = |(call, absent): (&Collective, Vec<usize>)| {
        let absent: RankSet = absent.into_iter().collect();
        let (who, have) = (ranks(&absent), verb(&absent, "has", "have"));
        format!("missing: {who} {have} not called the {} at {}", call.description, call.place)
    };
    absent.into_values().map(describe).collect()
}

/// Why sends that are sometimes buffered were not.
fn buffering(deadlock: &Deadlock) -> Vec<String> {
    let mut seen = HashSet::new();
    let explain = |(_, wait): (usize, &Wait)| {
        let Operation::Send { reason, .. } = wait.operation else { return None };
        let why = match reason {
            Unbuffered::Synchronous => return None,
            Unbuffered::Strict => "this run buffers nothing".to_owned(),
            Unbuffered::Large => "the message is too large to buffer".to_owned(),
            Unbuffered::BufferFull(bytes) => {
                format!("the receiver's buffer for unmatched messages ({bytes} bytes) is full")
            }
        };
        Some(format!("note: the {} at {} waits because {why}", wait.name, wait.place))
    };
    waits(deadlock).filter_map(explain).filter(|note| seen.insert(note.clone())).collect()
}
