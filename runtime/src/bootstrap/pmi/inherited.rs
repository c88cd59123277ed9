//! What the environment says about the launcher, if `pcdprun` is not it.

use std::os::fd::RawFd;
use std::{env, io};

use nix::sys::socket::{UnixAddr, getsockname};
use pcdp_protocol::MAX_RANKS;

use crate::os::process;

/// The number of processes, as other launchers give it. Batch scripts have `SLURM_NTASKS` too.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "PMI_SIZE"];

/// Set by launchers that may not give a number.
const MARKS: [&str; 2] = ["PMIX_RANK", "PMI_PORT"];

const CURE: &str = "start it with pcdprun, `srun --mpi=pmi2` or MPICH's mpiexec";

/// This process's place in a PMI job.
pub struct Place {
    pub socket: RawFd,
    pub me: usize,
    pub size: usize,
}

/// `None` for a process on its own, such as a rank's child.
pub fn place() -> io::Result<Option<Place>> {
    if env::var_os("PMI_FD").is_none() || number("PMI_SIZE") == Some(1) {
        return refuse_other_launchers().map(|()| None);
    }
    let below = |name: &str, limit: usize| {
        number(name).filter(|&value| value < limit).ok_or_else(|| {
            let value = env::var(name).unwrap_or_default();
            io::Error::other(format!("{name} is {value:?}, and not a number below {limit}"))
        })
    };
    let size = below("PMI_SIZE", MAX_RANKS + 1)?;
    let (me, socket) = (below("PMI_RANK", size)?, below("PMI_FD", RawFd::MAX as usize)? as RawFd);
    if getsockname::<UnixAddr>(socket).is_err() {
        let cause = "is not the launcher's socket; has a wrapper closed it?";
        return Err(io::Error::other(format!("descriptor {socket}, which PMI_FD names, {cause}")));
    }
    Ok(process::claim(socket)?.then_some(Place { socket, me, size }))
}

/// Otherwise each process would run as rank 0 of its own job.
fn refuse_other_launchers() -> io::Result<()> {
    let of_many = SIZES.into_iter().find(|name| number(name) > Some(1));
    let marked = MARKS.into_iter().find(|name| env::var_os(name).is_some());
    match of_many.or(marked.filter(|_| number(SIZES[0]).is_none())) {
        None => Ok(()),
        Some(name) => Err(io::Error::other(format!(
            "{name} shows that this program was started by a launcher that pcdp cannot talk to; {CURE}"
        ))),
    }
}

fn number(name: &str) -> Option<usize> {
    env::var(name).ok()?.parse().ok()
}
