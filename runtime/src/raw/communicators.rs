//! Making communicators.
//!
//! Each rank proposes a context that no rank has ever proposed, and the first member's is taken. So
//! one exchange is enough, and threads that make communicators at once cannot get in each other's way.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut};
use rustc_hash::FxHashSet;

use super::collectives::Admitted;
use super::terms::Terms;
use super::{Blocks, Collective, ElementType, Operand, Raw, Request, Storage};
use crate::collective::{self, Placement, Team};
use crate::engine::{Name, Purpose, Round, Stamp, collective_context, digest};
use crate::frame::Peer;
use crate::members::Members;
use crate::{Comm, Result};

/// Marks the context in which some of a communicator's ranks meet without the others.
const ASIDE: u64 = 1 << 63;

/// Marks a context that is a digest, and so is none that a rank could propose.
const DIGESTED: u64 = 1 << 62;

/// What a rank brings to a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Ticket {
    color: u64,
    key: i64,
    /// Zero for a rank that joins nothing.
    context: u64,
}

impl Raw<'_> {
    fn derive(&self, context: u64, members: Arc<Members>) -> Comm {
        Comm::new(self.group.derive(context, members, Name::MadeBy(self.call)))
    }

    /// A communicator of this rank alone. It needs no other rank.
    pub fn alone(&self) -> Comm {
        self.derive(self.group.fresh_context(), Members::new(vec![self.group.rank.me]).into())
    }

    /// Another communicator of the same ranks.
    pub fn dup(&self) -> Result<Comm> {
        let (team, mut context) = (self.team(Terms::of("dup"))?, self.group.fresh_context());
        let data = bytes_of_mut(&mut context);
        team.phase(Collective::Bcast { data, root: 0 })?;
        Ok(self.derive(context, self.group.members.clone()))
    }

    /// Starts a [`dup`](Self::dup). Its request gives the storage for [`dup_from`](Self::dup_from).
    pub fn idup(&self) -> Result<Request> {
        let mut context = Storage::from(vec![self.group.fresh_context()]);
        self.in_background(Terms::of("idup"), async move |background| {
            collective::bcast_binomial::<2>(&background.team(), context.bytes_mut(), 0).await?;
            Ok(context)
        })
    }

    /// As [`idup`](Self::idup), for a caller that needs the communicator before the request is
    /// done. Its context is 61 bits of a digest of the parent's context and the call's place in order.
    pub fn dup_at_once(&self) -> Result<(Comm, Request)> {
        let mut order = [0; 2];
        let request = self.in_background(Terms::of("idup"), |background| {
            order = [self.group.context, background.team().round.sequence.into()];
            async move { collective::barrier(&background.team()).await.map(|()| Storage::default()) }
        })?;
        let hash: [u64; 4] = bytemuck::cast(hmac_sha256::Hash::hash(bytes_of(&order)));
        let context = DIGESTED | (hash[0] % DIGESTED) & !1;
        Ok((self.derive(context, self.group.members.clone()), request))
    }

    /// The communicator that an [`idup`](Self::idup) of this one has made.
    pub fn dup_from(&self, agreed: Storage) -> Comm {
        self.derive(agreed.into_vec::<u64>()[0], self.group.members.clone())
    }

    /// The communicator of the ranks that give this `color`, in order of `key` and then of rank.
    pub fn split(&self, color: Option<u64>, key: i64) -> Result<Option<Comm>> {
        let team = self.team(Terms::of("split"))?;
        let context = color.map_or(0, |_| self.group.fresh_context());
        let mine = Ticket { color: color.unwrap_or(0), key, context };
        let mut tickets = vec![mine; team.size];
        let (input, output) =
            (Operand::Bytes(bytes_of(&mine)), bytemuck::cast_slice_mut(&mut tickets));
        let blocks = Blocks::Equal(size_of::<Ticket>());
        team.phase(Collective::Allgather { input, output, blocks })?;
        Ok(color.map(|color| {
            let joins = |&rank: &usize| tickets[rank].context != 0 && tickets[rank].color == color;
            let mut ranks: Vec<_> = (0..team.size).filter(joins).collect();
            ranks.sort_by_key(|&rank| tickets[rank].key);
            let peers = ranks.iter().filter_map(|&rank| team.members.peer(rank)).collect();
            self.derive(tickets[ranks[0]].context, Members::new(peers).into())
        }))
    }

    /// The communicator of the ranks on this rank's host, in order of `key` and then of rank.
    pub fn split_by_host(&self, key: i64) -> Result<Comm> {
        let host = self.host_of(self.group.me)? as u64;
        Ok(self.split(Some(host), key)?.expect("every rank has a color"))
    }

    fn peers(&self, ranks: &[usize]) -> Result<Vec<Peer>> {
        let mut seen = FxHashSet::default();
        if let Some(twice) = ranks.iter().find(|&rank| !seen.insert(rank)) {
            return Err(self
                .group
                .invalid(&self.call, format_args!("rank {twice} is listed twice")));
        }
        ranks.iter().map(|&rank| self.group.peer(&self.call, "rank", rank)).collect()
    }

    fn lists_differ(&self, ranks: &[usize]) -> crate::Error {
        self.mismatch(format!("this rank lists {ranks:?}, but not all of those gave that list"))
    }

    /// The communicator of `ranks`, in that order, or `None` if this rank is not listed. All ranks
    /// call it, and those that a list names give that same list.
    pub fn subset(&self, ranks: &[usize]) -> Result<Option<Comm>> {
        self.peers(ranks)?;
        let place = ranks.iter().position(|&rank| rank == self.group.me);
        match self.split(place.map(|_| digest(ranks)), place.unwrap_or(0) as i64)? {
            Some(comm) if comm.size() != ranks.len() => Err(self.lists_differ(ranks)),
            made => Ok(made),
        }
    }

    /// As [`subset`](Self::subset), but only the listed ranks need call it. Threads that do so at
    /// once give different tags.
    pub fn subset_among(&self, ranks: &[usize], tag: u32) -> Result<Option<Comm>> {
        let (rank, call) = (&*self.group.rank, &self.call);
        let members = Members::new(self.peers(ranks)?);
        let Some(me) = members.rank(rank.me) else { return Ok(None) };
        let purpose = Purpose { operation: "subset", operator: "" };
        let mut state = rank.resume();
        state.admit_collective(call)?;
        let round = Round {
            label: state.engine.labels.id(call, ElementType::NOTHING, &purpose),
            context: collective_context(self.group.context | ASIDE),
            sequence: tag,
            stamp: Stamp::default(),
        };
        drop(state);
        let (size, placement) = (ranks.len(), &Placement::default());
        let team = Admitted(Team {
            rank,
            members: &members,
            me,
            size,
            placement,
            call,
            round,
            task: None,
        });
        let mut offer = [self.group.fresh_context(), digest(ranks)];
        team.phase(Collective::Bcast { data: bytes_of_mut(&mut offer), root: 0 })?;
        drop(team);
        match offer {
            [context, list] if list == digest(ranks) => {
                Ok(Some(self.derive(context, members.into())))
            }
            _ => Err(self.lists_differ(ranks)),
        }
    }
}
