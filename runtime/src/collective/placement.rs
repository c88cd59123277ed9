//! Where a communicator's ranks run, as far as the choice of an algorithm depends on it.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::Team;
use super::board::Seating;
use super::tree::Tree;
use crate::members::Members;
use crate::progress::Rank;

/// All ranks of a communicator agree on this, but for their own places in it.
#[derive(Default)]
pub struct Placement {
    /// Whether they share one host that has more ranks than cores.
    pub crowded: bool,
    /// Whether they span hosts.
    pub remote: bool,
    /// Present if they span hosts, and some host has more than one of them.
    pub hosts: Option<Box<Hosts>>,
    /// For tests: which of each collective's algorithms to run, in place of the table's choice.
    pub forced: Option<usize>,
    /// Their board, if they share memory.
    pub seating: Seating,
}

/// The ways to cut a communicator so that few messages cross the network.
pub struct Hosts {
    /// Into hosts.
    pub by_host: Levels,
    /// Into the widest subtrees of the [`Tree`] that lie on one host each, unless those are leaves.
    pub by_subtree: Option<Levels>,
    /// Each host's ranks, if they are consecutive on every host.
    pub runs: Option<Vec<Range<usize>>>,
}

/// A communicator cut into parts, each led by its first rank.
pub struct Levels {
    /// This rank's part.
    pub local: Circle,
    /// The leaders, if this rank is one.
    pub leaders: Option<Circle>,
    /// For each rank, the number of its part's leader among the leaders.
    pub leader_of: Vec<usize>,
}

/// Some of a communicator's ranks, this one among them.
pub struct Circle {
    members: Members,
    me: usize,
    placement: Placement,
}

impl Circle {
    /// These ranks' part in `whole`'s collective.
    pub fn team<'a>(&'a self, whole: &Team<'a>) -> Team<'a> {
        let Self { members, me, placement } = self;
        Team { members, me: *me, size: members.len(), placement, ..*whole }
    }
}

impl Placement {
    /// That of a new communicator of `rank`'s.
    pub fn new(rank: &Rank, members: &Members) -> Self {
        let all = &rank.settings.hosts;
        let peers = members.peers();
        let hosts: Vec<u32> = peers.map(|peer| all[peer.index()]).collect();
        let me = members.rank(rank.me).expect("it is a member");
        Self::on_hosts(&hosts, members, me, rank.crowded, None)
    }

    /// The cut into subtrees that lie on one host each, if there is one.
    pub fn subtrees(&self) -> Option<&Levels> {
        self.hosts.as_ref()?.by_subtree.as_ref()
    }

    /// The cut into hosts and each one's ranks, if those are consecutive and some host has several.
    pub fn runs(&self) -> Option<(&Levels, &[Range<usize>])> {
        let hosts = self.hosts.as_ref()?;
        Some((&hosts.by_host, hosts.runs.as_ref()?))
    }

    /// `hosts` has each member's host, and `crowded` is said of this rank's.
    pub fn on_hosts(
        hosts: &[u32],
        members: &Members,
        me: usize,
        crowded: bool,
        forced: Option<usize>,
    ) -> Self {
        if hosts.iter().all(|&host| host == hosts[me]) {
            return Self { crowded, forced, ..Self::default() };
        }
        let size = hosts.len();
        let circle = |ranks: &[usize], remote: bool| {
            let me = ranks.binary_search(&me).ok()?;
            let members = Members::new(ranks.iter().filter_map(|&it| members.peer(it)).collect());
            let placement = Self { crowded: crowded && !remote, remote, forced, ..Self::default() };
            Some(Circle { members, me, placement })
        };
        let levels = |leaders: &[usize], leader_of: Vec<usize>| {
            let local: Vec<_> = (0..size).filter(|&it| leader_of[it] == leader_of[me]).collect();
            let local = circle(&local, false).expect("a rank is in its own part");
            Levels { local, leaders: circle(leaders, true), leader_of }
        };

        let mut seen = FxHashSet::default();
        let leaders: Vec<usize> = (0..size).filter(|&rank| seen.insert(hosts[rank])).collect();
        let mut numbers = vec![0; hosts.iter().max().map_or(0, |&last| last as usize + 1)];
        for (number, &leader) in leaders.iter().enumerate() {
            numbers[hosts[leader] as usize] = number;
        }
        let leader_of: Vec<usize> = hosts.iter().map(|&host| numbers[host as usize]).collect();
        let ends = leaders[1..].iter().chain([&size]);
        let runs = leaders.iter().zip(ends).map(|(&start, &end)| start..end);

        let tree = Tree::over(size);
        let subtrees =
            |width| (0..tree.leaves).step_by(width).map(move |it| tree.ranks_under(it, width));
        let on_one_host = |ranks: Range<usize>| hosts[ranks].windows(2).all(|it| it[0] == it[1]);
        let widths = (1..tree.leaves.ilog2()).map(|level| 1 << level);
        let widest = widths.take_while(|&width| subtrees(width).all(on_one_host)).last();

        let cuts = Hosts {
            runs: leader_of.is_sorted().then(|| runs.collect()),
            by_host: levels(&leaders, leader_of),
            by_subtree: widest.map(|width| {
                let firsts: Vec<_> = subtrees(width).map(|ranks| ranks.start).collect();
                levels(&firsts, (0..size).map(|rank| tree.leaf_of(rank) / width).collect())
            }),
        };
        let hosts = (leaders.len() < size).then(|| Box::new(cuts));
        Self { remote: true, hosts, forced, ..Self::default() }
    }
}
