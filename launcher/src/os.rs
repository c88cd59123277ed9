//! Processes and their limits, as Linux has them. All of the launcher's `unsafe` is here.
//! It knows nothing of jobs or ranks.
#![allow(unsafe_code)]

use std::fs;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, getpgrp, getpid};

/// Forks, which is much quicker than starting a program. Returns `None` in the child.
pub fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the launcher forks only while it has one thread, so no lock is held in the child.
    Ok(match unsafe { nix::unistd::fork() }? {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    })
}

/// Has the kernel end the command's process when the calling thread ends.
pub fn tie_to_parent(command: &mut Command) {
    // SAFETY: `prctl` is one system call, which neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGTERM)?)) };
}

/// Has the kernel kill a process group when this is dropped, or this process ends in any way.
///
/// It is a pair of sockets, each set to announce news of the other by SIGKILL to the group. The
/// only news is that the other has closed. [`tie_to_parent`] would miss the children of a wrapper,
/// and makes a start slower, since it rules out `posix_spawn`.
pub struct Lifeline {
    _ends: [UnixStream; Self::DESCRIPTORS],
}

impl Lifeline {
    pub const DESCRIPTORS: usize = 2;

    /// The kernel remembers the group itself, so a later one with the same number is safe.
    pub fn for_group(leader: Pid) -> io::Result<Self> {
        // Linux's number, which the libc crate lacks.
        const F_SETSIG: i32 = 10;
        let ends = <[UnixStream; 2]>::from(UnixStream::pair()?);
        for end in &ends {
            for (command, value) in [
                (libc::F_SETOWN, -leader.as_raw()),
                (F_SETSIG, libc::SIGKILL),
                (libc::F_SETFL, libc::O_ASYNC),
            ] {
                // SAFETY: the descriptor is open, and these commands take a number, not a pointer.
                Errno::result(unsafe { libc::fcntl(end.as_raw_fd(), command, value) })?;
            }
        }
        Ok(Self { _ends: ends })
    }
}

/// Has the allocator keep freed memory. Output passes through in large, short-lived buffers, and
/// faulting their pages in afresh would cost more than all the copying.
pub fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: this only sets a parameter, before there is a second thread.
        unsafe { libc::mallopt(threshold, 8 << 20) };
    }
}

pub enum Reaped {
    /// This child ended or stopped, with this wait status.
    Child(Pid, i32),
    NoneYet,
    NoChildren,
}

/// Takes the news of one child. nix's `waitpid` would lose a death by a real-time signal.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` is valid for the write.
    match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG | libc::WUNTRACED) } {
        0 => Reaped::NoneYet,
        ..0 => Reaped::NoChildren,
        pid => Reaped::Child(Pid::from_raw(pid), status),
    }
}

/// Kills every descendant of this process, which must be a subreaper: each generation killed
/// makes the next its children. Children in its own process group are spared, since they are not
/// ranks but were inherited from a shell.
pub fn kill_descendants() {
    loop {
        let mut children = children_in_other_groups();
        children.retain(|&child| kill(child, Signal::SIGKILL).is_ok());
        if children.is_empty() {
            return;
        }
        for child in children {
            let _ = waitpid(child, None);
        }
    }
}

fn children_in_other_groups() -> Vec<Pid> {
    let (own, own_group) = (getpid().as_raw(), getpgrp().as_raw());
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, can hold anything. State, parent and group follow it.
        let stat = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut numbers = stat.split_whitespace().skip(1).map(|field| field.parse::<i32>().ok());
        (numbers.next()?? == own && numbers.next()?? != own_group).then_some(Pid::from_raw(pid))
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

/// Lets this process, and those it starts from now on, open as many files as the system allows.
pub fn raise_descriptor_limit() -> io::Result<()> {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
    Ok(setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?)
}

pub fn random<const BYTES: usize>() -> io::Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(bytes)
}
