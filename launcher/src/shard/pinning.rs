//! Chooses processors for ranks, when the user asks for pinning. A job claims the ones it takes,
//! so that two jobs never pin themselves to the same.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use super::topology;
use crate::wire::{Assignment, Pinning, Unit};

#[derive(Default)]
pub struct Pins {
    /// The processors of each unit that the job uses. Empty if ranks are not pinned.
    units: Vec<Vec<usize>>,
    units_per_rank: usize,
    /// Abstract socket names, which the kernel frees however the job ends.
    claims: Vec<UnixDatagram>,
    /// Why the ranks are not pinned as asked.
    pub warning: Option<String>,
}

impl Pins {
    pub fn choose(assignment: &Assignment) -> io::Result<Self> {
        let Some(Pinning { unit, units_per_rank }) = assignment.pinning else {
            return Ok(Self::default());
        };
        let all = topology::units(topology::SYSTEM.as_ref(), allowed()?, unit)?;
        // Sockets and memory nodes are meant to be shared.
        if matches!(unit, Unit::Socket | Unit::Numa) {
            return Ok(Self { units: all, units_per_rank: 1, ..Self::default() });
        }
        let wanted = all.len().min(assignment.seats.len().saturating_mul(units_per_rank));
        let claimed = all.into_iter().filter_map(|cpus| Some((claim(&cpus)?, cpus)));
        let (claims, units): (Vec<_>, Vec<_>) = claimed.take(wanted).unzip();
        if units.len() < wanted {
            let host = &assignment.host;
            let warning = format!("ranks on {host} are not pinned: another job holds the cores");
            return Ok(Self { warning: Some(warning), ..Self::default() });
        }
        let claims = claims.into_iter().flatten().collect();
        Ok(Self { units, units_per_rank: units_per_rank.min(wanted), claims, warning: None })
    }

    /// How many descriptors the claims take, in every shard.
    pub fn descriptors(&self) -> usize {
        self.claims.len()
    }

    /// The processors for the rank with this number on its host, if it is pinned.
    pub fn of(&self, local_rank: usize) -> Option<CpuSet> {
        let first = (local_rank * self.units_per_rank).checked_rem(self.units.len())?;
        let mut set = CpuSet::new();
        for &cpu in self.units.iter().cycle().skip(first).take(self.units_per_rank).flatten() {
            set.set(cpu).expect("it came from a set");
        }
        Some(set)
    }
}

fn claim(cpus: &[usize]) -> Option<Vec<UnixDatagram>> {
    let bind =
        |cpu| UnixDatagram::bind_addr(&SocketAddr::from_abstract_name(format!("pcdp-cpu-{cpu}"))?);
    cpus.iter().map(bind).collect::<io::Result<_>>().ok()
}

/// The processors that this process may use.
fn allowed() -> io::Result<impl Iterator<Item = usize>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count()).filter(move |&cpu| allowed.is_set(cpu) == Ok(true)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_go_round_the_units_and_each_gets_all_of_its_own() {
        let pins =
            Pins { units: vec![vec![0, 2], vec![1, 3]], units_per_rank: 1, ..Pins::default() };
        let cpus = |rank| -> Vec<_> {
            let set = pins.of(rank).unwrap();
            (0..4).filter(|&cpu| set.is_set(cpu).unwrap()).collect()
        };
        assert_eq!([0, 1, 2].map(cpus), [[0, 2], [1, 3], [0, 2]]);
    }
}
