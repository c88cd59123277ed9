//! Shards: the processes that are the ranks' parents. This file forks a host's shards and waits
//! for them; the rest runs inside one.

mod journals;
mod pinning;
mod pipes;
mod run;
mod serve;
mod spawn;
mod switchboard;
mod topology;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;

use mio::Registry;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{Pid, close, getpgrp};
use signal_hook::consts::{SIGTERM, SIGUSR1, SIGUSR2};

use crate::crew::Crew;
use crate::failure::{Failure, signal_status};
use crate::link::Link;
use crate::os::{self, Lifeline};
use crate::wire::Assignment;
use pinning::Pins;

/// Two pipes, a socket, one more for a child of the rank that asks who it is, and a lifeline.
const DESCRIPTORS_PER_RANK: usize = 4 + Lifeline::DESCRIPTORS;
const SPARE_DESCRIPTORS: usize = 48;
/// Beyond this, ranks start sooner from several shards at once.
const MOST_RANKS_PER_SHARD: usize = 128;

/// Slurm sends these to every process of a step. The launcher's own must outlive the ranks.
pub const SURVIVED: [i32; 3] = [SIGTERM, SIGUSR1, SIGUSR2];

/// The failure of a job whose agent or shard has been told to end.
pub fn terminated(host: &str) -> Failure {
    Failure::new(signal_status(SIGTERM), format!("the agent on {host} was sent SIGTERM"))
}

/// What a host's shards share.
struct Host<'a> {
    assignment: &'a Assignment,
    memory: File,
    pins: Pins,
    /// The cores that the ranks have between them.
    cores: usize,
    /// The process group of the head or agent, which has the terminal if there is one.
    foreground: Pid,
}

impl Host<'_> {
    /// An even share of the ranks, among as few shards as have the descriptors for them.
    fn ranks_per_shard(&self) -> io::Result<usize> {
        let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let free = (limit as usize).saturating_sub(SPARE_DESCRIPTORS + self.pins.descriptors());
        let per_rank = DESCRIPTORS_PER_RANK + usize::from(self.assignment.records.is_some());
        let most = (free / per_rank).clamp(1, MOST_RANKS_PER_SHARD);
        let total = self.assignment.seats.len();
        Ok(total.div_ceil(total.div_ceil(most)))
    }
}

/// A host's shards, as their parent sees them.
pub struct Shards<'a> {
    assignment: &'a Assignment,
    pids: Vec<Pid>,
    links: Vec<(Range<usize>, Link)>,
}

impl<'a> Shards<'a> {
    /// Forks the shards, in which the descriptors `private` are closed.
    pub fn fork(assignment: &'a Assignment, private: &[RawFd]) -> Result<Self, Failure> {
        let mut shards = Self { assignment, pids: Vec::new(), links: Vec::new() };
        prctl::set_child_subreaper(true).map_err(|error| {
            Failure::fault(format_args!(
                "cannot adopt the ranks' orphans (PR_SET_CHILD_SUBREAPER): {error}"
            ))
        })?;
        let host = Host {
            assignment,
            memory: memfd_create(c"pcdp", MFdFlags::MFD_CLOEXEC)?.into(),
            pins: Pins::choose(assignment)?,
            cores: std::thread::available_parallelism()?.get(),
            foreground: getpgrp(),
        };
        let (total, each) = (assignment.seats.len(), host.ranks_per_shard()?);
        for first in (0..total).step_by(each) {
            let seats = first..total.min(first + each);
            let cannot = |error| {
                Failure::fault(format!("cannot start ranks on {}: {error}", assignment.host))
            };
            let (ours, theirs) = UnixStream::pair().map_err(cannot)?;
            let Some(pid) = os::fork().map_err(cannot)? else {
                drop((ours, shards));
                private.iter().for_each(|&descriptor| _ = close(descriptor));
                serve::serve(&host, seats, Link::new(theirs));
            };
            shards.pids.push(pid);
            shards.links.push((seats, Link::new(ours)));
        }
        Ok(shards)
    }

    /// Hands the shards' links to `crew`.
    pub fn enlist(&mut self, crew: &mut Crew, registry: &Registry) -> io::Result<()> {
        for (seats, link) in self.links.drain(..) {
            let member = crew.add_shard(&self.assignment.host, &self.assignment.seats[seats]);
            crew.attach(member, link, registry)?;
        }
        Ok(())
    }

    /// The failure of a job that has lost a shard.
    pub fn lost(host: &str) -> Failure {
        Failure::fault(format!("the agent on {host} was killed"))
    }

    /// Waits for shards whose links are closed, and kills the ranks of any that could not.
    pub fn wait(self) {
        drop(self.links);
        let tidy = |&pid: &Pid| matches!(waitpid(pid, None), Ok(WaitStatus::Exited(_, 0)));
        if self.pids.iter().filter(|pid| !tidy(pid)).count() > 0 {
            os::kill_descendants();
        }
    }
}
