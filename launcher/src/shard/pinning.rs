//! Chooses processors for ranks, when the user asks for pinning. A job claims the ones it takes,
//! so that two jobs never pin themselves to the same.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::wire::{Assignment, Unit};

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
        let Some((unit, units_per_rank)) = assignment.pinning else { return Ok(Self::default()) };
        let all = allowed_units(unit)?;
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

/// The processors that this process may use, grouped by unit, in the order of their first.
fn allowed_units(unit: Unit) -> io::Result<Vec<Vec<usize>>> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    let mut units = BTreeMap::<String, Vec<usize>>::new();
    for cpu in (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true)) {
        units.entry(unit_name(cpu, unit)?).or_default().push(cpu);
    }
    let mut units: Vec<_> = units.into_values().collect();
    units.sort_unstable();
    Ok(units)
}

/// Some text that is the same for exactly the processors of one unit.
fn unit_name(cpu: usize, unit: Unit) -> io::Result<String> {
    let directory = format!("/sys/devices/system/cpu/cpu{cpu}");
    let name = match unit {
        Unit::Thread => Ok(cpu.to_string()),
        Unit::Core => fs::read_to_string(format!("{directory}/topology/thread_siblings_list")),
        Unit::Socket => fs::read_to_string(format!("{directory}/topology/physical_package_id")),
        Unit::Numa => fs::read_dir(&directory).map(|entries| {
            let mut names =
                entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
            names.find(|name| name.starts_with("node")).unwrap_or_default()
        }),
    };
    name.map_err(|error| io::Error::other(format!("cannot pin ranks: {directory}: {error}")))
}
