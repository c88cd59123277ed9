//! Compares what ranks say of their collectives, to find those on which they disagree.

use std::collections::BTreeMap;

use super::words::{abridge, comm_name, ranks};
use crate::{Collective, Operation, Snapshot};

const MOST_VERSIONS: usize = 4;

/// The callers of each version of one collective, by signature.
type Versions<'a> = BTreeMap<u64, (&'a Collective, Vec<usize>)>;

/// Each collective that a snapshot mentions, with the rank that called it.
pub fn mentioned(rank: usize, snapshot: &Snapshot) -> impl Iterator<Item = (usize, &Collective)> {
    let waits = snapshot.calls.iter().flat_map(|call| &call.waits);
    let current = waits.filter_map(|wait| match &wait.operation {
        Operation::Collective(call) => Some(call),
        _ => None,
    });
    let own = snapshot.collectives.iter().chain(current).map(move |call| (rank, call));
    let heard = snapshot.unmatched.iter();
    own.chain(heard.filter_map(|message| Some((message.source, message.collective.as_ref()?))))
}

/// For each communicator, the first collective that its ranks called differently, in words.
pub fn disagreements<'a>(calls: impl Iterator<Item = (usize, &'a Collective)>) -> Vec<String> {
    let mut collectives: BTreeMap<(u64, u32), Versions> = BTreeMap::new();
    for (rank, call) in calls {
        let versions = collectives.entry((call.comm.id, call.sequence)).or_default();
        versions.entry(call.signature).or_insert((call, Vec::new())).1.push(rank);
    }
    let mut disputed: Vec<_> = collectives.iter().filter(|(_, kinds)| kinds.len() > 1).collect();
    disputed.dedup_by_key(|((comm, _), _)| *comm);
    disputed.into_iter().map(|(&(_, sequence), versions)| describe(sequence, versions)).collect()
}

fn describe(sequence: u32, versions: &Versions) -> String {
    let mut versions: Vec<_> = versions.values().collect();
    versions.sort_by_key(|(_, callers)| callers.iter().min().copied());
    let mut lines: Vec<String> = (versions.iter())
        .map(|(call, callers)| {
            let callers = ranks(&callers.iter().copied().collect());
            format!("{callers} called {} at {}", call.description, call.place)
        })
        .collect();
    abridge(&mut lines, MOST_VERSIONS, "versions");
    format!(
        "ranks disagree on collective number {} on {}:\n    {}",
        u64::from(sequence) + 1,
        comm_name(&versions[0].0.comm),
        lines.join("\n    ")
    )
}
