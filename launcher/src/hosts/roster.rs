//! Reads the hosts from wherever the user gave them, and gives each machine one number however
//! it is spelled.

use std::collections::{HashMap, HashSet};
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::placement::Slots;
use super::{Entry, MAX_FILE_BYTES, local, parse_allocation, parse_file, parse_list};
use crate::cli::ProgramOptions;
use crate::failure::Failure;

/// The number of this machine.
pub const HERE: usize = 0;

/// How the head reaches a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Fork,
    Ssh,
    Srun,
}

/// The hosts that have been mentioned. Names are compared in lower case.
pub struct Roster {
    pub hosts: Vec<(String, Route)>,
    numbers: HashMap<String, usize>,
    allocation: Vec<Entry>,
    /// The names of the nodes that srun reaches.
    allocated: HashMap<String, String>,
    prefers_ssh: bool,
}

impl Roster {
    pub fn new(prefers_ssh: bool) -> Result<Self, Failure> {
        let allocation = allocation()?;
        let allocated =
            allocation.iter().map(|node| (node.name.to_lowercase(), node.name.clone())).collect();
        let node = env::var("SLURMD_NODENAME").ok().filter(|_| !allocation.is_empty());
        let numbers = node.map(|node| (node.to_lowercase(), HERE)).into_iter().collect();
        let hosts = vec![(local::own_name(), Route::Fork)];
        Ok(Self { hosts, numbers, allocation, allocated, prefers_ssh })
    }

    /// The slots that a program's own options give it.
    pub fn given(&mut self, options: &ProgramOptions) -> Result<Option<Vec<Slots>>, Failure> {
        let entries = match (&options.hostfile, options.host.as_slice()) {
            (Some(path), _) => {
                read_file(path).map_err(|why| format!("host file {}: {why}", path.display()))
            }
            (None, []) => return Ok(None),
            (None, lists) => parse_list(&lists.join(",")).map_err(|why| format!("--host: {why}")),
        };
        Ok(Some(self.enrol(&entries.map_err(Failure::usage)?)))
    }

    /// The slots of the allocation, if there is one.
    pub fn allocated(&mut self) -> Option<Vec<Slots>> {
        (!self.allocation.is_empty()).then(|| self.enrol(&self.allocation.clone()))
    }

    fn enrol(&mut self, entries: &[Entry]) -> Vec<Slots> {
        let keys: Vec<String> = entries.iter().map(|entry| key(&entry.name)).collect();
        let unknown =
            keys.iter().map(String::as_str).filter(|&key| !self.numbers.contains_key(key));
        let (own, mut others): (Vec<&str>, Vec<&str>) = unknown
            .collect::<HashSet<_>>()
            .into_iter()
            .partition(|name| local::is_own_name(name, &self.hosts[HERE].0));
        // Slurm's names for its nodes need not be names of hosts.
        others.retain(|&name| !self.allocated.contains_key(name));
        let here = own.into_iter().chain(local::resolving_here(&others));
        self.numbers.extend(here.map(|name| (name.to_owned(), HERE)));

        let slots = |(entry, key): (&Entry, String)| {
            let host = *self.numbers.entry(key).or_insert_with_key(|key| {
                self.hosts.push(match self.allocated.get(key) {
                    Some(node) if !self.prefers_ssh => (node.clone(), Route::Srun),
                    _ => (entry.name.clone(), Route::Ssh),
                });
                self.hosts.len() - 1
            });
            Slots { host, count: entry.slots, most: entry.max_slots }
        };
        entries.iter().zip(keys).map(slots).collect()
    }
}

/// A name with its host in lower case. A user's name keeps its case.
fn key(name: &str) -> String {
    let (user, host) = name.split_at(name.rfind('@').unwrap_or(0));
    user.to_owned() + &host.to_lowercase()
}

fn read_file(path: &Path) -> Result<Vec<Entry>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| error.to_string())?;
    parse_file(&bytes)
}

fn allocation() -> Result<Vec<Entry>, Failure> {
    let (Ok(_), Ok(nodes)) = (env::var("SLURM_JOB_ID"), env::var("SLURM_JOB_NODELIST")) else {
        return Ok(Vec::new());
    };
    // Inside a step, as in salloc's shell, the task counts are the step's and may not cover the job.
    let counts = ["SLURM_TASKS_PER_NODE", "SLURM_JOB_CPUS_PER_NODE"]
        .map(|name| env::var(name).unwrap_or_default());
    parse_allocation(&nodes, &counts[0])
        .or_else(|why| parse_allocation(&nodes, &counts[1]).or(Err(why)))
        .map_err(|why| {
            Failure::usage(format!("SLURM_JOB_NODELIST and SLURM_TASKS_PER_NODE: {why}"))
        })
}
