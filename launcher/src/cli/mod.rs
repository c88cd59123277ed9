//! The command line: options for the job, then programs with options of their own.

mod habits;
mod values;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process;
use std::time::Duration;

use clap::builder::{
    OsStringValueParser, PossibleValuesParser, RangedU64ValueParser, TypedValueParser,
};
use clap::{Args, CommandFactory, FromArgMatches, Parser, ValueHint};
use clap_complete::Shell;
use pcdp_protocol::{DEFAULT_BUDGET, Schedule, Transport};

pub use self::habits::{Flag, Words};
use self::values::period;
pub use self::values::{Binding, Mapping, count, seconds};

const AFTER_HELP: &str = "\
Several programs make one job:  pcdprun -n 1 ./manager : -n 8 ./worker
mpirun's and mpiexec's spellings work too: -np, -hosts, -machinefile, -ppn, -wdir, -genv, ...
SIGQUIT (Ctrl-\\) shows who is waiting for what, and the job goes on.

Exit status: 0; the first failing rank's own (128 + signal if it was killed); 124 time-out;
125 deadlock; 126 program not executable; 127 program not found; 2 usage; 1 any other fault.";

/// Starts a program as the ranks of a job, and reports the rank that fails or the deadlock.
#[derive(Debug, Parser)]
#[command(name = "pcdprun", version, after_help = AFTER_HELP, args_override_self = true)]
#[command(override_usage = "pcdprun [OPTIONS] <PROGRAM> [ARGS]...", arg_required_else_help = true)]
struct Cli {
    #[command(flatten)]
    program: ProgramOptions,
    #[command(flatten)]
    job: JobOptions,
}

/// What each program of a job has for itself.
#[derive(Debug, Args)]
pub struct ProgramOptions {
    /// The number of ranks [default: one for each slot, or for each core here]
    #[arg(short = 'n', long, aliases = ["np", "n"], short_alias = 'c', value_name = "N", value_parser = count)]
    pub ranks: Option<usize>,
    /// The hosts and their slots, such as a:2,b:2
    #[arg(short = 'H', long, alias = "hosts", value_name = "LIST")]
    pub host: Vec<String>,
    /// A file with a host on each line: `a`, `a:2` or `a slots=2`
    #[arg(short = 'f', long, alias = "machinefile", value_name = "FILE", conflicts_with = "host")]
    pub hostfile: Option<PathBuf>,
    /// The ranks' working directory
    #[arg(long, alias = "wd", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub wdir: Option<PathBuf>,
    /// Sets a variable for this program alone
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub env: Vec<OsString>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    #[arg(required_unless_present = "completions")]
    pub words: Vec<OsString>,
}

/// What holds for the whole job.
#[derive(Debug, Args)]
pub struct JobOptions {
    /// Sets a variable for all ranks, or passes it on
    #[arg(short = 'x', long, value_name = "NAME[=VALUE]", value_parser = OsStringValueParser::new().try_map(values::variable))]
    pub export: Vec<(OsString, Option<OsString>)>,
    #[arg(long, num_args = 2, allow_hyphen_values = true, hide = true)]
    pub genv: Vec<OsString>,
    /// Ends the job after this long, and shows who waits for what [env: MPIEXEC_TIMEOUT]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// How long ranks have to end, between a signal and being killed
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "0.5")]
    pub grace: Duration,
    /// Goes on when a rank fails; the calls that involve it return an error
    #[arg(long, conflicts_with_all = ["explore", "replay"])]
    pub keep_going: bool,
    /// Starts each line of output with its rank
    #[arg(short = 'l', long, alias = "prepend-rank")]
    pub tag_output: bool,
    /// Writes each rank's output to DIR/rank.N.out and DIR/rank.N.err
    #[arg(long, alias = "output-filename", value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub output_dir: Option<PathBuf>,

    /// Buffers no send, and fails a job that leaves messages or requests behind
    #[arg(long, help_heading = "Finding bugs")]
    pub strict: bool,
    /// Runs the program again for each order of messages that can change its outcome
    #[arg(long, help_heading = "Finding bugs", conflicts_with_all = ["replay", "gdb"])]
    pub explore: bool,
    /// The most runs that --explore makes
    #[arg(long, help_heading = "Finding bugs", value_name = "RUNS", requires = "explore")]
    #[arg(default_value_t = DEFAULT_BUDGET, value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub budget: usize,
    /// Repeats the run for which --explore printed this schedule
    #[arg(long, help_heading = "Finding bugs", value_name = "SCHEDULE")]
    pub replay: Option<Schedule>,
    /// Runs this rank in gdb, which gets the terminal
    #[arg(long, help_heading = "Finding bugs", value_name = "RANK")]
    pub gdb: Option<usize>,

    /// Prints where the time went: by rank, by line and by pair of ranks
    #[arg(long, help_heading = "Profiling")]
    pub stats: bool,
    /// Writes a timeline in the Chrome trace format, which Perfetto opens
    #[arg(long, help_heading = "Profiling", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub trace: Option<PathBuf>,
    /// Writes a page of HTML with the timeline, the traffic, the lines and any deadlock
    #[arg(long, help_heading = "Profiling", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    /// How many of its latest calls and messages each rank keeps [default: 1048576 over all ranks]
    #[arg(long, help_heading = "Profiling", value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=1 << 28))]
    pub trace_limit: Option<usize>,

    /// Gives every host this many slots
    #[arg(short = 'N', long, aliases = ["npernode", "perhost"], help_heading = "Placement", value_name = "N", value_parser = count)]
    pub ppn: Option<usize>,
    /// `slot` fills one host after another; `node` deals ranks to the hosts in turn
    #[arg(long, help_heading = "Placement", value_name = "slot|node", default_value = "slot")]
    pub map_by: Mapping,
    /// Pins each rank [default: none]
    #[arg(long, help_heading = "Placement", value_name = "UNIT", ignore_case = true)]
    pub bind_to: Option<Binding>,
    /// Pins each rank to this many cores
    #[arg(long, alias = "cpus-per-proc", help_heading = "Placement", value_name = "N", value_parser = count)]
    pub cpus_per_rank: Option<usize>,

    /// What carries messages; auto is shared memory on a host, and TCP between hosts
    #[arg(long, help_heading = "Network", default_value = "auto", value_parser = transport())]
    pub transport: Transport,
    /// The most bytes of unmatched messages that a rank holds, such as 64M [default: 256M]
    #[arg(long, help_heading = "Network", value_name = "BYTES", value_parser = values::bytes)]
    pub buffer_limit: Option<usize>,
    /// The most bytes of buffers for hand-over on a host [default: half its memory]
    #[arg(long, help_heading = "Network", value_name = "BYTES", value_parser = values::bytes)]
    pub shared_limit: Option<usize>,
    /// The network interface for messages between hosts [default: any that works]
    #[arg(long, help_heading = "Network", value_name = "NAME")]
    pub iface: Option<String>,
    /// The command that logs in to a host [default: ssh -o BatchMode=yes]
    #[arg(long, env = "PCDP_SSH", help_heading = "Network", value_name = "COMMAND")]
    pub ssh: Option<String>,
    /// The path of pcdprun on the other hosts [default: the same as here]
    #[arg(long, env = "PCDP_AGENT_PATH", help_heading = "Network", value_name = "PATH")]
    pub agent_path: Option<PathBuf>,
    /// Ends the job when a host has been silent for this long
    #[arg(long, env = "PCDP_LINK_TIMEOUT", help_heading = "Network", value_name = "SECONDS")]
    #[arg(value_parser = period, default_value = "30")]
    pub link_timeout: Duration,

    /// Prints the completion script for a shell
    #[arg(long, value_name = "SHELL")]
    completions: Option<Shell>,
    /// What other launchers need to be told, and this one does anyway.
    #[arg(long, aliases = ["allow-run-as-root", "genvall", "envall"], hide = true)]
    oversubscribe: bool,
}

fn transport() -> impl TypedValueParser<Value = Transport> {
    PossibleValuesParser::new(["auto", "unix", "tcp"]).map(|name| match name.as_str() {
        "unix" => Transport::Unix,
        "tcp" => Transport::Tcp,
        _ => Transport::Auto,
    })
}

/// A parsed command line.
pub struct Invocation {
    pub job: JobOptions,
    pub programs: Vec<ProgramOptions>,
    pub words: Words,
}

/// The options, with what they take.
pub fn grammar() -> clap::Command {
    let mut command = Cli::command();
    command.build();
    command
}

/// Parses the arguments. Exits after a usage error, or after printing what was asked for.
pub fn parse(arguments: Vec<OsString>) -> Invocation {
    let mut command = grammar();
    let words = Words::sort(&command, arguments);
    let mut parts = words.parts().map(|part| {
        let part = [OsString::from("pcdprun")].into_iter().chain(part);
        let mut matches =
            command.try_get_matches_from_mut(part).unwrap_or_else(|error| error.exit());
        Cli::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit())
    });
    let Cli { program, job } = parts.next().expect("there is always a first part");
    let programs = [program].into_iter().chain(parts.map(|part| part.program)).collect();
    if let Some(shell) = job.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "pcdprun", &mut script);
        process::exit(io::stdout().write_all(&script).is_err().into());
    }
    Invocation { job, programs, words }
}
