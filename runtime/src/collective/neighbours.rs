//! An exchange along the edges of a graph, in one step. Only neighbours wait for each other.

use std::ops::Range;

use super::{Blocks, Team};
use crate::error::Result;

/// One rank's edges: for each, the rank at its other end and the bytes of a buffer that cross it.
/// Edges between the same two ranks pair up in the order listed.
#[derive(Clone, Debug)]
pub struct Neighbours {
    /// Those that parts of the input go out on.
    pub to: Vec<(usize, Range<usize>)>,
    /// Those that parts of the output come in on. The parts must not overlap.
    pub from: Vec<(usize, Range<usize>)>,
}

impl Neighbours {
    pub(crate) fn incoming(&self) -> Vec<Range<usize>> {
        self.from.iter().map(|(_, part)| part.clone()).collect()
    }
}

/// Sends and receives on every edge.
pub async fn exchange(
    team: &Team<'_>,
    input: &[u8],
    output: &mut [u8],
    edges: &Neighbours,
) -> Result<()> {
    let mut parts = Vec::with_capacity(edges.from.len());
    Blocks::Ranges(&edges.incoming())
        .split(output, edges.from.len(), |edge, part| parts.push((edge, part)));
    parts.sort_unstable_by_key(|&(edge, _)| edge);
    let receives = parts.into_iter().map(|(edge, part)| team.receive(part, edges.from[edge].0));
    let sends = edges.to.iter().map(|(to, part)| team.send(&input[part.clone()], *to));
    for transfer in receives.chain(sends).collect::<Vec<_>>() {
        transfer.await?;
    }
    Ok(())
}
