//! One run of a shard's ranks: their processes, pipes and connections.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ExitStatus};
use std::time::Instant;

use mio::{Interest, Registry, Token};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use signal_hook::consts::{SIGTTIN, SIGTTOU};

use super::pipes::{Inlet, Outlet};
use super::switchboard::{FIRST_TOKEN, Switchboard};
use crate::link::Link;
use crate::os::Lifeline;
use crate::polling;
use crate::wire::{Event, Stream};

pub const INLET: Token = Token(FIRST_TOKEN - 3);

/// The ranks, from their start until the last of their descendants has gone.
pub struct Run<'a> {
    pub switchboard: Switchboard<'a>,
    /// The ranks that have not exited.
    pub ranks: HashMap<Pid, usize>,
    /// Each has its index as its token.
    pub outlets: Vec<Outlet>,
    pub outlet_of: HashMap<Stream, usize>,
    pub inlet: Inlet,
    pub stop_at: Option<Instant>,
    pub stop_signal: Option<Signal>,
    pub kill_at: Option<Instant>,
    /// These end the ranks if the shard and its parent are killed together.
    lifelines: Vec<Lifeline>,
}

impl<'a> Run<'a> {
    pub fn new(switchboard: Switchboard<'a>) -> Self {
        Self {
            switchboard,
            ranks: HashMap::new(),
            outlets: Vec::new(),
            outlet_of: HashMap::new(),
            inlet: Inlet::default(),
            stop_at: None,
            stop_signal: None,
            kill_at: None,
            lifelines: Vec::new(),
        }
    }

    pub fn adopt(
        &mut self,
        rank: usize,
        child: Child,
        window: usize,
        head: &mut Link,
        registry: &Registry,
    ) -> io::Result<()> {
        let pid = Pid::from_raw(child.id() as i32);
        self.ranks.insert(pid, rank);
        self.lifelines.push(Lifeline::for_group(pid)?);
        let pipes = [child.stdout.map(OwnedFd::from), child.stderr.map(OwnedFd::from)];
        for (is_error, pipe) in [false, true].into_iter().zip(pipes) {
            let Some(pipe) = pipe else { continue };
            let stream = Stream { rank, is_error };
            polling::watch(registry, &pipe, Token(self.outlets.len()), Interest::READABLE)?;
            self.outlet_of.insert(stream, self.outlets.len());
            self.outlets.push(Outlet::new(stream, pipe.into(), window));
        }
        if let Some(pipe) = child.stdin {
            polling::watch(registry, &pipe, INLET, Interest::WRITABLE)?;
            self.inlet = Inlet::new(File::from(OwnedFd::from(pipe)), head);
        }
        Ok(())
    }

    /// Handles the news that a child, which may be an adopted orphan, has ended or stopped.
    pub fn note(&mut self, pid: Pid, status: i32, head: &mut Link, registry: &Registry) {
        let Some(&rank) = self.ranks.get(&pid) else { return };
        match ExitStatus::from_raw(status).stopped_signal() {
            None => {
                self.ranks.remove(&pid);
                self.switchboard.end(rank, head, registry);
                head.send(&Event::Exited(rank, status));
            }
            Some(SIGTTIN | SIGTTOU) => head.send(&Event::Warning(format!(
                "rank {rank} is stopped because it used the terminal, which only --gdb gives to a rank"
            ))),
            Some(_) => {}
        }
    }

    /// The user's signals go to the program itself: a wrapper script would die of them.
    pub fn pass_on(&self, signal: Signal) {
        if !matches!(signal, Signal::SIGUSR1 | Signal::SIGUSR2) {
            return self.signal_groups(signal);
        }
        for (&child, &rank) in &self.ranks {
            let program = self.switchboard.process_of(rank).filter(|pid| pid.as_raw() > 0);
            let _ = kill(program.unwrap_or(child), signal);
        }
    }

    pub fn signal_groups(&self, signal: Signal) {
        for &pid in self.ranks.keys() {
            // gdb, or a rank that has changed its group, leads none.
            let _ = killpg(pid, signal).or_else(|_| kill(pid, signal));
        }
    }
}
