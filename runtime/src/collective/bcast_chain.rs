//! Broadcast down a chain, in segments: each rank takes the data in once and passes it on once,
//! so the time is that of one copy, plus that of a segment for each rank.

use super::{Team, table};
use crate::error::Result;

/// Gives every rank the root's `data`.
pub async fn bcast(team: &Team<'_>, data: &mut [u8], root: usize) -> Result<()> {
    let next = Some(team.ahead(1)).filter(|&next| next != root);
    let pass_on = |segment| next.map(|next| team.send(segment, next));
    let segments = data.chunks_mut(table::chain_segment(team, data.len()));
    if team.me == root {
        // One at a time, so that no more is buffered than the next rank has credit for.
        for send in segments.filter_map(|segment| pass_on(&*segment)) {
            send.await?;
        }
        return Ok(());
    }
    let receives: Vec<_> = segments.map(|it| team.receive_to_use(it, team.behind(1))).collect();
    let mut sends = Vec::new();
    for receive in receives {
        sends.extend(pass_on(receive.await?));
    }
    for send in sends {
        send.await?;
    }
    Ok(())
}
