//! Barrier by dissemination: ⌈log₂ n⌉ steps, in which each rank hears from one twice as far away.

use super::Team;
use crate::error::Result;

/// Returns once every rank has called it.
pub async fn barrier(team: &Team<'_>) -> Result<()> {
    let (me, size) = (team.me, team.size);
    let mut distance = 1;
    while distance < size {
        team.send_copy(&[], (me + distance) % size);
        team.receive(&mut [], (me + size - distance) % size).await?;
        distance *= 2;
    }
    Ok(())
}
