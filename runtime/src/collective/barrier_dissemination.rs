//! Barrier by dissemination: in each step a rank hears from `radix` − 1 others, which lie `radix`
//! times as far away as in the step before.

use super::Team;
use crate::error::Result;

/// Returns once every rank has called it.
pub async fn barrier(team: &Team<'_>, radix: usize) -> Result<()> {
    let mut unit = 1;
    while unit < team.size {
        let distances = (unit..team.size.min(unit * radix)).step_by(unit);
        distances.clone().for_each(|distance| team.send_copy(&[], team.ahead(distance)));
        for distance in distances {
            team.receive_now(&mut [], team.behind(distance)).await?;
        }
        unit *= radix;
    }
    Ok(())
}
