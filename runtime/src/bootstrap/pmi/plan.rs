//! What `pcdprun` would have told the ranks, which rank 0 works out from a card of each.
//! A launcher's own map of ranks to hosts can be missing or wrong, so it is not used.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::{Pid, geteuid, gethostname};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

/// Where one rank runs.
#[derive(Serialize, Deserialize)]
pub struct Card {
    /// The same for ranks that can share memory, and for no others.
    host: String,
    cores: Vec<u16>,
}

impl Card {
    /// Containers on one machine, and machines that were given one name, count as separate hosts.
    pub fn of_this_process() -> io::Result<Self> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        let namespace = |kind| fs::metadata(format!("/proc/self/ns/{kind}")).map(|it| it.ino());
        let (network, processes) = (namespace("net")?, namespace("pid")?);
        let host =
            format!("{} {boot} {network} {processes} {}", gethostname()?.display(), geteuid());
        let allowed = sched_getaffinity(Pid::this())?;
        let cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
        Ok(Self { host, cores: cores.map(|core| core as u16).collect() })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Plan {
    /// For each rank, the number of its host.
    pub hosts: Vec<u32>,
    /// For each host, how many cores its ranks have between them.
    pub cores: Vec<usize>,
    pub secret: [u8; 32],
    /// Tells the job's socket names from other jobs'. Anyone on a host can see it.
    pub name: u64,
}

impl Plan {
    pub fn new(cards: impl Iterator<Item = io::Result<Card>>) -> io::Result<Self> {
        let (mut numbers, mut hosts) = (FxHashMap::default(), Vec::new());
        let mut cores: Vec<FxHashSet<u16>> = Vec::new();
        for card in cards {
            let card = card?;
            let host = *numbers.entry(card.host).or_insert(cores.len());
            cores.resize_with(numbers.len(), FxHashSet::default);
            cores[host].extend(card.cores);
            hosts.push(host as u32);
        }
        let mut secret = [0; 32];
        getrandom::fill(&mut secret)?;
        let cores = cores.iter().map(FxHashSet::len).collect();
        Ok(Self { hosts, cores, secret, name: getrandom::u64()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_are_numbered_as_they_appear_and_pool_their_cores() {
        let cards = [("b", vec![0]), ("a", vec![0, 1]), ("b", vec![4, 5]), ("a", vec![0, 1])];
        let cards = cards.into_iter().map(|(host, cores)| Ok(Card { host: host.into(), cores }));
        let plan = Plan::new(cards).unwrap();
        assert_eq!((plan.hosts, plan.cores), (vec![0, 1, 0, 1], vec![3, 2]));
        assert_ne!(plan.secret, [0; 32]);
    }
}
