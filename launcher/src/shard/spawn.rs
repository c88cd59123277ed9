//! Finds a rank's program and starts it, with its environment, processors and pipes.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use nix::sched::{sched_getaffinity, sched_setaffinity};
use nix::unistd::{AccessFlags, Pid, access};
use pcdp_protocol::env::{LAUNCHER, LOCAL_RANK, LOCAL_SIZE, RANK, SIZE};

use super::Host;
use crate::failure::{FAULT, Failure, NOT_EXECUTABLE, NOT_FOUND};
use crate::wire::{Assignment, Feed, INPUT_RANK, Program};

/// Starts the ranks of one run.
pub struct Spawner<'a> {
    host: &'a Host<'a>,
    size: usize,
    socket_name: &'a str,
    /// The last program found, and its path.
    found: Option<(usize, PathBuf)>,
}

impl<'a> Spawner<'a> {
    pub fn new(host: &'a Host, size: usize, socket_name: &'a str) -> Self {
        Self { host, size, socket_name, found: None }
    }

    /// Starts the rank with this number on the host, in a process group of its own.
    pub fn spawn(&mut self, local_rank: usize) -> Result<Child, Failure> {
        let assignment = self.host.assignment;
        let seat = assignment.seats[local_rank];
        let program = &assignment.programs[seat.program];
        let path = match &self.found {
            Some((index, path)) if *index == seat.program => path,
            _ => &self.found.insert((seat.program, find(program, assignment)?)).1,
        };

        let mut command;
        if assignment.debugged == Some(seat.rank) {
            command = Command::new("gdb");
            command.args(["-quiet", "-return-child-result", "--args"]).arg(path);
            command.process_group(self.host.foreground.as_raw());
        } else {
            command = Command::new(path);
            command.arg0(&program.words[0]).process_group(0);
            command.stdout(Stdio::piped()).stderr(Stdio::piped());
            command.stdin(match (seat.rank, assignment.input) {
                (INPUT_RANK, Feed::Inherited) => Stdio::inherit(),
                (INPUT_RANK, Feed::Relayed) => Stdio::piped(),
                _ => Stdio::null(),
            });
        }
        command.args(&program.words[1..]).current_dir(&program.directory);
        command.envs(program.environment.iter().map(|(name, value)| (name, value)));
        let numbers = [seat.rank, self.size, local_rank, assignment.seats.len()];
        command.envs(
            [RANK, SIZE, LOCAL_RANK, LOCAL_SIZE].into_iter().zip(numbers.map(|n| n.to_string())),
        );
        command.env(LAUNCHER, self.socket_name);

        self.spawn_pinned(&mut command, local_rank).map_err(|error| {
            let (status, hint) = match error.kind() {
                ErrorKind::NotFound => (NOT_FOUND, ": it or its interpreter is missing"),
                ErrorKind::PermissionDenied => (NOT_EXECUTABLE, ""),
                _ if error.raw_os_error() == Some(nix::libc::ENOEXEC) => (NOT_EXECUTABLE, ""),
                _ => (FAULT, ""),
            };
            let (name, rank, host) = (command.get_program().display(), seat.rank, &assignment.host);
            Failure::new(
                status,
                format!("cannot start {name} as rank {rank} on {host}: {error}{hint}"),
            )
        })
    }

    /// The child inherits the processors. Setting them in the child would need a slow `fork`.
    fn spawn_pinned(&self, command: &mut Command, local_rank: usize) -> io::Result<Child> {
        let Some(processors) = self.host.pins.of(local_rank) else { return command.spawn() };
        let this = Pid::from_raw(0);
        let before = sched_getaffinity(this)?;
        sched_setaffinity(this, &processors)?;
        let child = command.spawn();
        sched_setaffinity(this, &before)?;
        child
    }
}

/// Looks along `PATH` for a bare name, then in the program's directory and in the launcher's.
fn find(program: &Program, assignment: &Assignment) -> Result<PathBuf, Failure> {
    let (name, host) = (&program.words[0], &assignment.host);
    let directory = Path::new(&program.directory);
    if !directory.is_dir() {
        let directory = directory.display();
        return Err(Failure::fault(format!("there is no directory {directory} on {host}")));
    }
    let is_bare = !name.as_encoded_bytes().contains(&b'/');
    let search_path = is_bare.then(|| search_path(program)).flatten();
    let searched = search_path.iter().flat_map(env::split_paths).map(|entry| directory.join(entry));
    let places = searched.chain([&program.directory, &assignment.origin].map(PathBuf::from));

    let mut present = None;
    for path in places.map(|place| place.join(name).components().collect::<PathBuf>()) {
        if path.is_file() && access(&path, AccessFlags::X_OK).is_ok() {
            return Ok(path);
        }
        present = present.or(path.exists().then_some(path));
    }
    Err(match present {
        Some(path) => {
            Failure::new(NOT_EXECUTABLE, format!("{} on {host} is not executable", path.display()))
        }
        None => Failure::new(NOT_FOUND, format!("{}: program not found on {host}", name.display())),
    })
}

fn search_path(program: &Program) -> Option<OsString> {
    let set = program.environment.iter().rfind(|(name, _)| name == OsStr::new("PATH"));
    set.map(|(_, value)| value.clone()).or_else(|| env::var_os("PATH"))
}
