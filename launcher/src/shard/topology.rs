//! Groups processors into cores, sockets and memory nodes, as Linux describes them. It knows
//! nothing of ranks.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use crate::wire::Unit;

/// Where Linux has a directory for each processor.
pub const SYSTEM: &str = "/sys/devices/system/cpu";

/// `cpus` grouped by unit, in the order of each unit's first.
pub fn units(
    system: &Path,
    cpus: impl Iterator<Item = usize>,
    unit: Unit,
) -> io::Result<Vec<Vec<usize>>> {
    let mut units = BTreeMap::<String, Vec<usize>>::new();
    for cpu in cpus {
        let directory = system.join(format!("cpu{cpu}"));
        let name = unit_name(&directory, unit).map_err(|error| {
            io::Error::other(format!("cannot pin ranks: {}: {error}", directory.display()))
        })?;
        units.entry(name).or_default().push(cpu);
    }
    let mut units: Vec<_> = units.into_values().collect();
    units.sort_unstable();
    Ok(units)
}

/// Some text that is the same for exactly the processors of one unit.
fn unit_name(cpu: &Path, unit: Unit) -> io::Result<String> {
    match unit {
        Unit::Thread => Ok(cpu.display().to_string()),
        Unit::Core => fs::read_to_string(cpu.join("topology/thread_siblings_list")),
        Unit::Socket => fs::read_to_string(cpu.join("topology/physical_package_id")),
        Unit::Numa => {
            let entries = fs::read_dir(cpu)?.flatten();
            let mut names = entries.filter_map(|entry| entry.file_name().into_string().ok());
            // A kernel without memory nodes lists none, and then all memory is one.
            Ok(names.find(|name| name.starts_with("node")).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;

    /// Two sockets of two memory nodes of two cores. Core `n` has the processors `n` and `n + 8`.
    fn server() -> TempDir {
        let system = tempfile::tempdir().unwrap();
        for cpu in 0..16 {
            let (core, directory) = (cpu % 8, system.path().join(format!("cpu{cpu}")));
            fs::create_dir_all(directory.join(format!("node{}", core / 2))).unwrap();
            let topology = directory.join("topology");
            fs::create_dir(&topology).unwrap();
            fs::write(topology.join("thread_siblings_list"), format!("{core},{}\n", core + 8))
                .unwrap();
            fs::write(topology.join("physical_package_id"), format!("{}\n", core / 4)).unwrap();
        }
        system
    }

    #[test]
    fn processors_are_grouped_by_socket_memory_node_and_core() {
        let system = server();
        let all = |unit| units(system.path(), 0..16, unit).unwrap();
        assert_eq!(all(Unit::Socket), [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]);
        assert_eq!(all(Unit::Numa), [[0, 1, 8, 9], [2, 3, 10, 11], [4, 5, 12, 13], [6, 7, 14, 15]]);
        assert_eq!(all(Unit::Core), Vec::from_iter((0..8).map(|core| [core, core + 8])));
        assert_eq!(all(Unit::Thread), Vec::from_iter((0..16).map(|cpu| [cpu])));
    }

    #[test]
    fn a_unit_holds_only_the_processors_that_are_allowed() {
        let sockets = units(server().path(), [3, 4, 5, 11].into_iter(), Unit::Socket);
        assert_eq!(sockets.unwrap(), [[3, 11], [4, 5]]);
    }

    #[test]
    fn a_processor_that_is_not_described_is_named() {
        let error = units(server().path(), 0..17, Unit::Numa).unwrap_err().to_string();
        assert!(error.starts_with("cannot pin ranks: ") && error.contains("/cpu16: "), "{error}");
    }
}
