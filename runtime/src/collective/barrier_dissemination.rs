//! Barrier by dissemination: ⌈log₂ n⌉ steps, in which each rank hears from one twice as far away.

use super::Team;
use crate::error::Result;

/// Returns once every rank has called it.
pub async fn barrier(team: &Team<'_>) -> Result<()> {
    let mut distance = 1;
    while distance < team.size {
        team.send_copy(&[], team.ahead(distance));
        team.receive_now(&mut [], team.behind(distance)).await?;
        distance *= 2;
    }
    Ok(())
}
