//! Broadcast down a binomial tree: ⌈log₂ n⌉ steps, each with the whole of the data.

use super::Team;
use crate::error::Result;

/// Gives every rank the root's `data`.
#[inline(always)]
pub fn bcast(team: &Team<'_>, data: &mut [u8], root: usize) -> impl Future<Output = Result<()>> {
    inlined!({
        let size = team.size;
        let place = team.behind(root);
        let mut span = size.next_power_of_two();
        if place > 0 {
            span = 1 << place.trailing_zeros();
            team.receive_now(data, team.behind(span)).await?;
        }
        while span > 1 {
            span /= 2;
            if place + span < size {
                team.send(data, team.ahead(span)).await?;
            }
        }
        Ok(())
    })
}
