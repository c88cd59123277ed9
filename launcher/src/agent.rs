//! `pcdprun --agent`, which ssh or srun starts on each other host. It forks the host's shards and
//! relays between them and the head, until the head closes the link or falls silent.

use std::collections::VecDeque;
use std::env;
use std::fs::File;
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::time::Instant;

use mio::{Events, Interest, Poll, Token};
use nix::unistd::{dup2_stdin, dup2_stdout};
use pcdp_protocol::codec::GREETING;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGTERM, SIGTSTP};
use signal_hook_mio::v1_0::Signals;

use crate::crew::{BEATS_PER_TIMEOUT, Crew};
use crate::failure::Failure;
use crate::link::Link;
use crate::polling;
use crate::shard::{SURVIVED, Shards, terminated};
use crate::wire::{Assignment, Event, Order};

pub const FLAG: &str = "--agent";

/// What an agent sends before its first packet. Its first byte appears in it only once.
pub const BANNER: &[u8] = b"\0pcdprun agent\n";

/// The token of the link to the head and of the signals, which are both read on every turn.
const ABOVE: Token = Token(usize::MAX);

/// What an agent reads from its standard input, after the head's greeting.
#[derive(Serialize, Deserialize)]
pub enum Briefing {
    /// Its work. Standard input and output are the link.
    Here(Box<Assignment>),
    /// srun gives all agents one input, so each connects to the head for a link of its own, and
    /// sends `password` and its node's position in `nodes` as a little-endian `u32`.
    CallBack { port: u16, password: [u8; 32], nodes: Vec<String> },
}

pub fn serve() -> Result<(), Failure> {
    let (mut head, assignment) = report_for_duty()?;
    let mut shards = Shards::fork(&assignment, &head.descriptors()).inspect_err(|failure| {
        head.send(&Event::Failed(failure.clone()));
        let _ = head.write_out();
    })?;
    let mut crew = Crew::default();
    let poll = Poll::new()?;
    shards.enlist(&mut crew, poll.registry())?;
    head.register(poll.registry(), ABOVE)?;
    head.send(&Event::Idle(assignment.seats.len()));
    let result = relay(poll, &mut head, &mut crew, &assignment);
    crew.dismiss();
    shards.wait();
    result
}

fn report_for_duty() -> Result<(Link, Assignment), Failure> {
    let (input, output) = (io::stdin(), io::stdout());
    let mut writer = File::from(output.as_fd().try_clone_to_owned()?);
    let mut link =
        Link::over_pipes(input.as_fd().try_clone_to_owned()?, writer.try_clone()?.into());
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nothing).and(dup2_stdout(&nothing))?;

    let greeting = link.receive_greeting()?;
    if let Some(theirs) = greeting.filter(|theirs| theirs != GREETING) {
        let cure = "install the same version on every host";
        return Err(Failure::fault(format!("this host has {GREETING}, not {theirs}: {cure}")));
    }
    match expect(&mut link)? {
        Briefing::Here(assignment) => {
            writer.write_all(BANNER)?;
            Ok((link, *assignment))
        }
        Briefing::CallBack { port, password, nodes } => {
            let mut link = call_back(port, &password, &nodes)?;
            let assignment = expect(&mut link)?;
            Ok((link, assignment))
        }
    }
}

fn expect<T: DeserializeOwned>(link: &mut Link) -> io::Result<T> {
    link.receive()?.ok_or_else(|| io::Error::other("the agent's input must be blocking"))
}

fn call_back(port: u16, password: &[u8], nodes: &[String]) -> Result<Link, Failure> {
    let variable = |name| env::var(name).map_err(|_| Failure::fault(format!("{name} is not set")));
    let (node, address) = (variable("SLURMD_NODENAME")?, variable("SLURM_LAUNCH_NODE_IPADDR")?);
    let position = nodes.iter().position(|name| name.eq_ignore_ascii_case(&node));
    let position = position.ok_or_else(|| Failure::fault(format!("{node} is not in the job")))?;
    let mut socket = TcpStream::connect((address.as_str(), port)).map_err(|error| {
        Failure::fault(format!("{node} cannot reach the launcher at {address}:{port}: {error}"))
    })?;
    socket.set_nodelay(true)?;
    socket.write_all(&[password, &(position as u32).to_le_bytes(), BANNER].concat())?;
    Ok(Link::new(socket))
}

fn relay(
    mut poll: Poll,
    head: &mut Link,
    crew: &mut Crew,
    assignment: &Assignment,
) -> Result<(), Failure> {
    let limit = assignment.link_timeout;
    let mut signals = Signals::new(SURVIVED)?;
    poll.registry().register(&mut signals, ABOVE, Interest::READABLE)?;
    let (mut woken, mut events) = (Events::with_capacity(64), VecDeque::new());
    let mut give_up_at = Some(Instant::now() + limit);
    let mut beat_at = Some(Instant::now());
    loop {
        loop {
            let Ok(order) = head.receive::<Order>() else { return Ok(()) };
            let Some(order) = order else { break };
            // A head that the user has suspended says nothing until it is continued.
            let suspended = matches!(order, Order::Signal(SIGTSTP));
            give_up_at = (!suspended).then(|| Instant::now() + limit);
            crew.send(&order);
        }
        if signals.pending().filter(|&signal| signal == SIGTERM).count() > 0 {
            events.push_back(Event::Failed(terminated(&assignment.host)));
        }
        if polling::due(&mut give_up_at) {
            return Err(Failure::fault(format!("the launcher has been silent for {limit:?}")));
        }
        if polling::due(&mut beat_at) {
            beat_at = Some(Instant::now() + limit / BEATS_PER_TIMEOUT);
            events.push_back(Event::Beat);
        }
        events.drain(..).for_each(|event| head.send(&event));
        head.flush(poll.registry());
        crew.flush(poll.registry());

        polling::wait(&mut poll, &mut woken, [give_up_at, beat_at])?;
        for Token(shard) in woken.iter().map(|event| event.token()).filter(|&token| token != ABOVE)
        {
            if let Some(loss) = crew.receive(shard, &mut events) {
                events.push_back(Event::Failed(Shards::lost(&loss.host)));
                events.push_back(Event::Idle(loss.busy));
            }
        }
    }
}
