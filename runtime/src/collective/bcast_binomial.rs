//! Broadcast down a binomial tree: ⌈log₂ n⌉ steps, each with the whole of the data. With a higher
//! radix the tree has fewer levels, and a rank has more children on each.

use super::Team;
use crate::error::Result;

/// Gives every rank the root's `data`. The `RADIX` is a power of two.
#[inline(always)]
pub fn bcast<const RADIX: usize>(
    team: &Team<'_>,
    data: &mut [u8],
    root: usize,
) -> impl Future<Output = Result<()>> {
    inlined!({
        let (size, place, bits) = (team.size, team.behind(root), RADIX.ilog2());
        let mut span = 1 << size.next_power_of_two().ilog2().next_multiple_of(bits);
        if place > 0 {
            span = 1 << (place.trailing_zeros() / bits * bits);
            team.receive_now(data, team.behind(place & ((RADIX - 1) * span))).await?;
        }
        while span > 1 {
            span /= RADIX;
            for child in 1..RADIX {
                if place + child * span < size {
                    team.send(data, team.ahead(child * span)).await?;
                }
            }
        }
        Ok(())
    })
}
