//! Starts an agent on each other host, through an ssh each or one srun for all, and explains the
//! loss of one in their words.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};

use mio::{Registry, Token};

use super::carrier::Carrier;
use super::door::{self, Door};
use crate::agent::{self, Briefing};
use crate::crew::{Crew, Loss};
use crate::failure::Failure;
use crate::hosts::roster::Route;
use crate::link::Link;
use crate::os;
use crate::plan::{Plan, Share};
use crate::shard::Shards;

/// The tokens from here up are for [`Remotes::wake`]: the carriers, and then the door's.
pub const FIRST_TOKEN: usize = 1 << 24;

/// With no terminal to ask on, a login that needs a password must fail at once.
const DEFAULT_SSH: &str = "ssh -o BatchMode=yes";

/// One agent on each node, free to use all that the job has there, and to share it with other steps.
const SRUN_FLAGS: [&str; 8] = [
    "--ntasks-per-node=1",
    "--mpi=none",
    "--cpu-bind=none",
    "--kill-on-bad-exit",
    "--whole",
    "--overlap",
    "--export=ALL",
    "--input=all",
];

/// An agent that srun starts.
struct Expected {
    /// Its number in the crew.
    member: usize,
    /// An index into the plan's shares.
    share: usize,
}

#[derive(Default)]
pub struct Remotes {
    carriers: Vec<Carrier>,
    door: Option<Door<Expected>>,
    /// Only the first failed login is reported, so only its reason is waited for.
    has_waited: bool,
}

impl Remotes {
    pub fn are_needed(plan: &Plan) -> bool {
        plan.shares.iter().any(|share| share.route != Route::Fork)
    }

    pub fn start(plan: &Plan, crew: &mut Crew, registry: &Registry) -> Result<Self, Failure> {
        let mut remotes = Self::default();
        if !Self::are_needed(plan) {
            return Ok(remotes);
        }
        os::raise_descriptor_limit()?;
        let agent = plan.options.agent_path.clone().map_or_else(env::current_exe, Ok)?;
        for share in plan.shares.iter().filter(|share| share.route == Route::Ssh) {
            remotes.ssh(share, &agent, plan, crew, registry)?;
        }
        if plan.shares.iter().any(|share| share.route == Route::Srun) {
            remotes.srun(&agent, plan, crew, registry)?;
        }
        Ok(remotes)
    }

    fn ssh(
        &mut self,
        share: &Share,
        agent: &Path,
        plan: &Plan,
        crew: &mut Crew,
        registry: &Registry,
    ) -> Result<(), Failure> {
        let ssh = plan.options.ssh.as_deref().unwrap_or(DEFAULT_SSH);
        let words = shlex::split(ssh).filter(|words| !words.is_empty());
        let words =
            words.ok_or_else(|| Failure::usage(format!("--ssh: {ssh:?} is not a command")))?;
        // This is all that the remote shell sees. The job itself goes over the link.
        let path = shlex::bytes::try_quote(agent.as_os_str().as_bytes()).map_err(Failure::usage)?;
        let script = [b"exec ", &*path, b" ", agent::FLAG.as_bytes()].concat();

        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).arg(&share.name).arg(OsStr::from_bytes(&script));
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
        // On a silent link, ssh would not notice that the head has been killed.
        os::tie_to_parent(&mut command);
        let member = crew.add_agent(&share.name, &share.seats);
        self.spawn(command, member..member + 1, registry)?;
        let mut link = Link::new(ours);
        link.send_greeting();
        link.send(&Briefing::Here(Box::new(plan.assignment(share))));
        Ok(crew.attach(member, link, registry)?)
    }

    fn srun(
        &mut self,
        agent: &Path,
        plan: &Plan,
        crew: &mut Crew,
        registry: &Registry,
    ) -> Result<(), Failure> {
        let shares =
            || plan.shares.iter().enumerate().filter(|(_, share)| share.route == Route::Srun);
        let nodes: Vec<String> = shares().map(|(_, share)| share.name.clone()).collect();
        let agents: Vec<_> = shares()
            .map(|(index, share)| Expected {
                member: crew.add_agent(&share.name, &share.seats),
                share: index,
            })
            .collect();
        let members = agents[0].member..agents[0].member + agents.len();
        let door = Door::open(agents.into_iter(), registry)?;

        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new("srun");
        command.args(SRUN_FLAGS).arg(format!("--nodelist={}", nodes.join(",")));
        command.args(["--nodes", "--ntasks"].map(|flag| format!("{flag}={}", nodes.len())));
        command.arg(agent).arg(agent::FLAG).stdin(OwnedFd::from(theirs)).stdout(Stdio::null());
        self.spawn(command, members, registry)?;
        let mut input = Link::new(ours);
        input.send_greeting();
        input.send(&Briefing::CallBack { port: door.port()?, password: door.password, nodes });
        // If srun has failed already, its exit says why.
        let _ = input.write_out();
        self.door = Some(door);
        Ok(())
    }

    fn spawn(
        &mut self,
        command: Command,
        members: Range<usize>,
        registry: &Registry,
    ) -> Result<(), Failure> {
        let token = Token(FIRST_TOKEN + self.carriers.len());
        self.carriers.push(Carrier::start(command, members, registry, token)?);
        Ok(())
    }

    pub fn wake(
        &mut self,
        token: Token,
        plan: &Plan,
        crew: &mut Crew,
        registry: &Registry,
    ) -> io::Result<()> {
        if token.0 < door::FIRST_TOKEN {
            self.carriers[token.0 - FIRST_TOKEN].listen();
        } else if let Some(door) = &mut self.door {
            for (Expected { member, share }, socket) in door.wake(token, registry)? {
                let mut link = Link::new(socket);
                link.send(&plan.assignment(&plan.shares[share]));
                crew.attach(member, link, registry)?;
            }
            self.door.take_if(|door| !door.expects_more());
        }
        Ok(())
    }

    pub fn explain(&mut self, loss: &Loss, plan: &Plan) -> Failure {
        let Some(carrier) = self.carriers.iter_mut().find(|it| it.members.contains(&loss.member))
        else {
            return Shards::lost(&loss.host);
        };
        if !loss.started && !loss.silent && !std::mem::replace(&mut self.has_waited, true) {
            carrier.hear_out();
        }
        let (host, limit) = (&loss.host, plan.options.link_timeout.as_secs_f64());
        let cause = match (loss.started, loss.silent) {
            (false, false) => format!("cannot start the agent on {host}"),
            (false, true) => {
                format!("cannot start the agent on {host}: no answer in {limit} s (--link-timeout)")
            }
            (true, false) => format!("lost {host}: its agent was killed, or the connection closed"),
            (true, true) => {
                format!("lost {host}: it has been silent for {limit} s (--link-timeout)")
            }
        };
        Failure::fault(cause + &carrier.quote())
    }

    /// The failure, if srun has ended before all its agents called back. No link tells of that.
    pub fn ended_early(&mut self, crew: &Crew) -> Option<Failure> {
        let srun = self.carriers.last_mut().filter(|_| self.door.is_some())?;
        let exit = srun.exit()?;
        let absent = srun.members.clone().filter(|&member| !crew.is_in_touch(member));
        let hosts = absent.map(|member| crew.host(member)).take(8).collect::<Vec<_>>().join(", ");
        let cause = Failure::of_process("srun", exit).cause;
        Some(Failure::fault(format!("cannot start the agent on {hosts}: {cause}{}", srun.quote())))
    }

    /// Whether a carrier is still running that will end by itself, now that the links are closed.
    pub fn are_hanging_up(&mut self, crew: &Crew) -> bool {
        self.carriers
            .iter_mut()
            .any(|it| it.members.clone().all(|member| crew.is_in_touch(member)) && it.is_running())
    }
}
