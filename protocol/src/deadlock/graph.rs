//! The AND-OR wait-for graph: which ranks nobody can release, and a cycle among them.

use std::collections::HashMap;

use crate::{BlockedCall, RankSet, Wait};

/// What the graph needs to know of a rank.
#[derive(Clone, Copy)]
pub enum Node<'a> {
    /// It may yet do anything.
    Live,
    /// It goes on only if one of these calls does.
    Stuck(&'a [BlockedCall]),
    /// It releases nobody.
    Finished,
}

/// The stuck ranks that no chain of releases from a live rank reaches, ascending.
///
/// Takes time in proportion to the waits, plus the sizes of the distinct sets waited for.
pub fn stranded(nodes: &[Node]) -> Vec<usize> {
    // For each call: its rank, and how many more of its waits must be released.
    let mut calls = Vec::new();
    let mut waiters: HashMap<&RankSet, Vec<usize>> = HashMap::new();
    let mut live = vec![false; nodes.len()];
    for (rank, node) in nodes.iter().enumerate() {
        match node {
            Node::Live => live[rank] = true,
            Node::Finished => {}
            Node::Stuck(blocked) => {
                for call in *blocked {
                    live[rank] |= call.waits.is_empty();
                    for wait in &call.waits {
                        waiters.entry(&wait.ranks).or_default().push(calls.len());
                    }
                    calls.push((rank, if call.needs_any { 1 } else { call.waits.len() }));
                }
            }
        }
    }

    let (sets, mut waiters): (Vec<_>, Vec<_>) = waiters.into_iter().unzip();
    let mut sets_of = vec![Vec::new(); nodes.len()];
    for (index, set) in sets.iter().enumerate() {
        set.iter().take_while(|&rank| rank < nodes.len()).for_each(|r| sets_of[r].push(index));
    }

    let mut releasers: Vec<usize> = (0..nodes.len()).filter(|&rank| live[rank]).collect();
    while let Some(releaser) = releasers.pop() {
        for &set in &sets_of[releaser] {
            for call in std::mem::take(&mut waiters[set]) {
                let (rank, missing) = &mut calls[call];
                *missing = missing.saturating_sub(1);
                if *missing == 0 && !std::mem::replace(&mut live[*rank], true) {
                    releasers.push(*rank);
                }
            }
        }
    }
    (0..nodes.len()).filter(|&rank| !live[rank] && matches!(nodes[rank], Node::Stuck(_))).collect()
}

/// The waits of `rank` that no live rank can complete.
pub fn hopeless<'a>(nodes: &'a [Node<'a>], rank: usize) -> impl Iterator<Item = &'a Wait> {
    let calls = if let Node::Stuck(calls) = nodes[rank] { calls } else { &[] };
    let is_live = |peer: usize| matches!(nodes.get(peer), None | Some(Node::Live));
    calls.iter().flat_map(|call| &call.waits).filter(move |wait| !wait.ranks.iter().any(is_live))
}

/// Stuck ranks of which each waits for the next, and the last for the first. It starts with its
/// lowest rank, and is empty if every chain of waits ends at a finished rank.
pub fn cycle(nodes: &[Node]) -> Vec<usize> {
    // A wildcard includes the rank itself, which is not what its programmer had in mind.
    let awaited = |rank: usize| {
        hopeless(nodes, rank).flat_map(move |wait| {
            wait.ranks.iter().filter(move |&peer| peer != rank || wait.ranks.len() == 1)
        })
    };
    let mut seen = vec![false; nodes.len()];
    let mut on_path = vec![false; nodes.len()];
    for start in 0..nodes.len() {
        if std::mem::replace(&mut seen[start], true) {
            continue;
        }
        on_path[start] = true;
        let mut path = vec![(start, awaited(start))];
        while let Some((rank, peers)) = path.last_mut() {
            match peers.next() {
                None => {
                    on_path[*rank] = false;
                    path.pop();
                }
                Some(peer) if on_path[peer] => {
                    let ranks = path.iter().map(|(rank, _)| *rank);
                    let mut cycle: Vec<usize> = ranks.skip_while(|&rank| rank != peer).collect();
                    let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at]);
                    cycle.rotate_left(lowest.unwrap_or(0));
                    return cycle;
                }
                Some(peer) if !seen[peer] => {
                    (seen[peer], on_path[peer]) = (true, true);
                    path.push((peer, awaited(peer)));
                }
                Some(_) => {}
            }
        }
    }
    Vec::new()
}
