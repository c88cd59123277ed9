//! Going on without the ranks that have died.

use crate::engine::Name;
use crate::frame::Peer;
use crate::members::Members;
use crate::raw::Call;
use crate::{Comm, Result};

impl Comm {
    /// The communicator of the ranks that are left, in their order. All of them call it, and get
    /// the same one, however many die meanwhile. Without `pcdprun --keep-going` it has every rank.
    ///
    /// A rank that is stuck waiting for one which has gone on to `shrink` gets
    /// [`Error::RankFailed`](crate::Error::RankFailed), so that it can follow.
    ///
    /// ```
    /// # pcdp::testing::run(3, |mut comm| {
    /// while let Err(error) = comm.barrier() {
    ///     let pcdp::Error::RankFailed { .. } = error else { return Err(error) };
    ///     comm = comm.shrink()?;
    /// }
    /// # assert_eq!(comm.shrink()?.size(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn shrink(&self) -> Result<Comm> {
        let (group, call) = (&self.group, Call::here("shrink"));
        if !group.rank.settings.keep_going {
            return self.raw(call).dup();
        }
        let (members, proposal) = (group.members.as_set(), group.fresh_context());
        let left = group.rank.enter(&call)?.shrink(&call, group.context, members, proposal)?;
        let peers = group.members.peers();
        let peers: Vec<Peer> = peers.filter(|peer| left.members.contains(peer.index())).collect();
        Ok(Comm::new(group.derive(left.context, Members::new(peers).into(), Name::MadeBy(call))))
    }
}
