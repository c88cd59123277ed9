//! Turns a command line into a job: which host runs which rank of which program, and how.

use std::env;
use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::thread::available_parallelism;
use std::time::Duration;

use pcdp_protocol::{DEFAULT_BUFFER_BYTES, MAX_RANKS, Settings};

use crate::cli::{self, Binding, Invocation, JobOptions, ProgramOptions, Words};
use crate::failure::Failure;
use crate::hosts::placement::{Pool, Slots};
use crate::hosts::roster::{HERE, Roster, Route};
use crate::wire::{Assignment, Feed, Pinning, Program, Seat, Unit};

/// The most output, over all ranks' standard outputs, that is on its way to the user.
const OUTPUT_IN_FLIGHT: usize = 16 << 20;

/// Variables that describe a host or a login to it, and so stay behind.
const HOST_VARIABLES: [&str; 9] = [
    "DISPLAY",
    "HOST",
    "HOSTNAME",
    "SLURMD_NODENAME",
    "SSH_AUTH_SOCK",
    "SSH_CLIENT",
    "SSH_CONNECTION",
    "SSH_TTY",
    "XDG_RUNTIME_DIR",
];

/// A host that has ranks.
pub struct Share {
    pub name: String,
    pub route: Route,
    pub seats: Vec<Seat>,
}

pub struct Plan {
    pub options: JobOptions,
    pub words: Words,
    /// Indexed by the numbers in `settings.hosts`.
    pub shares: Vec<Share>,
    pub programs: Vec<Program>,
    /// All but the secret, which each run has afresh.
    pub settings: Settings,
    pub timeout: Option<Duration>,
    origin: OsString,
}

impl Plan {
    pub fn new(Invocation { job: options, programs, words }: Invocation) -> Result<Self, Failure> {
        let origin = env::current_dir()
            .map_err(|error| Failure::fault(format!("the working directory: {error}")))?;
        let mut roster = Roster::new(options.ssh.is_some())?;
        let seats = deal(&options, &programs, &mut roster)?;
        let (shares, hosts) = share_out(seats, &roster);
        let settings = Settings {
            transport: options.transport,
            interface: options.iface.clone(),
            strict: options.strict,
            keep_going: options.keep_going,
            buffered: !options.strict,
            buffer_bytes: options.buffer_limit.unwrap_or(DEFAULT_BUFFER_BYTES),
            shared_bytes: options.shared_limit,
            hosts,
            ..Settings::on_one_host(0)
        };
        let programs = programs.into_iter().map(|own| program(&options, own, &origin)).collect();
        let timeout = timeout(&options)?;
        let plan =
            Self { options, words, shares, programs, settings, timeout, origin: origin.into() };
        plan.check_gdb()?;
        Ok(plan)
    }

    fn check_gdb(&self) -> Result<(), Failure> {
        let Some(rank) = self.options.gdb else { return Ok(()) };
        let why = if rank >= self.size() {
            format!("the last rank is {}", self.size() - 1)
        } else if self.share_of(rank).route != Route::Fork {
            format!("that rank runs on {}, not on this host", self.share_of(rank).name)
        } else {
            return Ok(());
        };
        Err(Failure::usage(format!("--gdb {rank}: {why}")))
    }

    pub fn size(&self) -> usize {
        self.settings.hosts.len()
    }

    fn share_of(&self, rank: usize) -> &Share {
        &self.shares[self.settings.hosts[rank] as usize]
    }

    /// `rank 3`, and its host unless the whole job is here.
    pub fn describe(&self, rank: usize) -> String {
        match self.shares.as_slice() {
            [Share { route: Route::Fork, .. }] => format!("rank {rank}"),
            _ => format!("rank {rank} on {}", self.share_of(rank).name),
        }
    }

    /// The most bytes of one stream that may be on their way to the user.
    pub fn window(&self) -> usize {
        (OUTPUT_IN_FLIGHT / self.size()).clamp(4 << 10, 1 << 20)
    }

    pub fn assignment(&self, share: &Share) -> Assignment {
        let options = &self.options;
        let mut programs = self.programs.clone();
        // A fork inherits the environment, and srun carries it.
        if share.route == Route::Ssh {
            for program in &mut programs {
                let travels =
                    |(name, _): &(OsString, _)| !HOST_VARIABLES.iter().any(|own| name == own);
                program.environment.splice(..0, env::vars_os().filter(travels));
            }
        }
        // Only the terminal's foreground may read it, and each run of an exploration needs all of it.
        let can_share =
            share.route == Route::Fork && !options.explore && !io::stdin().is_terminal();
        Assignment {
            host: share.name.clone(),
            seats: share.seats.clone(),
            programs,
            origin: self.origin.clone(),
            pinning: pinning(options),
            debugged: options.gdb,
            input: match (options.gdb, can_share) {
                (Some(_), _) => Feed::Nothing,
                (None, true) => Feed::Inherited,
                (None, false) => Feed::Relayed,
            },
            window: self.window(),
            records: crate::profile::capacity(options, self.size()),
            grace: options.grace,
            link_timeout: options.link_timeout,
        }
    }
}

/// Each rank's seat, with the roster's number for its host.
fn deal(
    options: &JobOptions,
    programs: &[ProgramOptions],
    roster: &mut Roster,
) -> Result<Vec<(usize, Seat)>, Failure> {
    let per_host = options.ppn.or(options.map_by.per_host);
    let (mut pool, mut seats) = (None, Vec::new());
    for (program, own) in programs.iter().enumerate() {
        // A program without hosts of its own goes on where the one before it stopped.
        let slots = match roster.given(own)? {
            None if pool.is_none() => {
                Some(roster.allocated().unwrap_or_else(|| slots_here(options, own)))
            }
            given => given,
        };
        pool = slots.map(|slots| Pool::new(slots, options.map_by.by_node, per_host)).or(pool);
        let pool = pool.as_mut().expect("the first program made one");
        let total = seats.len() + own.ranks.unwrap_or_else(|| pool.free().max(1));
        if total > MAX_RANKS {
            return Err(Failure::usage(format!("{total} ranks is over the limit of {MAX_RANKS}")));
        }
        seats.extend(
            (seats.len()..total).zip(pool).map(|(rank, host)| (host, Seat { rank, program })),
        );
        if seats.len() < total {
            return Err(Failure::usage(format!(
                "max_slots allows {} ranks, not {total}",
                seats.len()
            )));
        }
    }
    Ok(seats)
}

/// The hosts that get ranks, and for each rank the index of its own.
fn share_out(seats: Vec<(usize, Seat)>, roster: &Roster) -> (Vec<Share>, Vec<u32>) {
    let (mut shares, mut numbers) = (Vec::new(), vec![None; roster.hosts.len()]);
    let number = |(host, seat): (usize, Seat)| {
        let number = *numbers[host].get_or_insert_with(|| {
            let (name, route) = roster.hosts[host].clone();
            shares.push(Share { name, route, seats: Vec::new() });
            shares.len() - 1
        });
        shares[number].seats.push(seat);
        number as u32
    };
    let hosts = seats.into_iter().map(number).collect();
    (shares, hosts)
}

fn slots_here(options: &JobOptions, program: &ProgramOptions) -> Vec<Slots> {
    let cores = || available_parallelism().map_or(1, usize::from);
    let each = pinning(options).map_or(1, |pinning| pinning.units_per_rank);
    let count = program.ranks.unwrap_or_else(|| (cores() / each).max(1));
    vec![Slots { host: HERE, count, most: None }]
}

fn pinning(options: &JobOptions) -> Option<Pinning> {
    let each = options.cpus_per_rank.or(options.map_by.cpus_per_rank);
    let unit = match options.bind_to.or(each.map(|_| Binding::Core))? {
        Binding::None => return None,
        Binding::Core => Unit::Core,
        Binding::Hwthread => Unit::Thread,
        Binding::Socket => Unit::Socket,
        Binding::Numa => Unit::Numa,
    };
    Some(Pinning { unit, units_per_rank: each.unwrap_or(1) })
}

fn program(job: &JobOptions, own: ProgramOptions, origin: &Path) -> Program {
    let directory = own.wdir.as_ref().map(|wdir| origin.join(wdir).into_os_string());
    let exported = job.export.iter().filter_map(|(name, value)| {
        Some((name.clone(), value.clone().or_else(|| env::var_os(name))?))
    });
    let paired =
        job.genv.chunks(2).chain(own.env.chunks(2)).map(|pair| (pair[0].clone(), pair[1].clone()));
    let moved = directory.clone().map(|directory| ("PWD".into(), directory));
    let is_plain = !job.tag_output && !job.explore && job.output_dir.is_none();
    let terminal = (is_plain && io::stderr().is_terminal())
        .then(|| (pcdp_protocol::env::TERMINAL.into(), "1".into()));
    Program {
        words: own.words,
        environment: moved.into_iter().chain(terminal).chain(exported).chain(paired).collect(),
        directory: directory.unwrap_or_else(|| origin.into()),
    }
}

/// Zero means none, and so does MPICH's -1.
fn timeout(options: &JobOptions) -> Result<Option<Duration>, Failure> {
    let timeout = match (options.timeout, env::var("MPIEXEC_TIMEOUT").as_deref().map(str::trim)) {
        (Some(timeout), _) => timeout,
        (None, Ok("" | "-1") | Err(_)) => Duration::ZERO,
        (None, Ok(text)) => {
            cli::seconds(text).map_err(|why| Failure::usage(format!("MPIEXEC_TIMEOUT: {why}")))?
        }
    };
    Ok(Some(timeout).filter(|timeout| !timeout.is_zero()))
}
