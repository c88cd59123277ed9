//! Joins a job that another launcher started, through PMI-1, and stands in for `pcdprun` as far as
//! one rank can. Nobody sees all the ranks, so no deadlock is found.

mod client;
mod inherited;
mod line;
mod memory;
mod plan;

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::time::Duration;

use pcdp_protocol::codec::GREETING;
use pcdp_protocol::{FromRank, Settings, ToRank};

use self::client::Client;
use self::inherited::Place;
use self::plan::{Card, Plan};
use crate::frame::Peer;
use crate::os::fence::Fences;
use crate::os::process;
use crate::progress::{Overseer, Rank, Start, Threading};

/// For the exit hook, with the process id, which a forked child does not share.
static JOINED: OnceLock<(Arc<Pmi>, u32)> = OnceLock::new();

struct Pmi {
    me: usize,
    client: Mutex<Client>,
    rank: OnceLock<Weak<Rank>>,
}

/// Joins the job of the PMI launcher that started this process, which waits for all its ranks.
/// `None` if the process is on its own, and an error if its launcher speaks something else.
pub fn join(fences: Fences, threading: Threading) -> io::Result<Option<Arc<Rank>>> {
    let Some(Place { socket, me, size }) = inherited::place()? else { return Ok(None) };
    let client = Client::connect(socket).map_err(|error| {
        io::Error::other(format!("cannot speak PMI-1 to the launcher: {error}"))
    })?;
    let pmi = Arc::new(Pmi { me, client: Mutex::new(client), rank: OnceLock::new() });
    JOINED.get_or_init(|| (pmi.clone(), std::process::id()));
    process::at_exit_with_status(leave);

    let plan = agree(&mut pmi.client(), me, size)?;
    let memory = memory::share(&plan, me, || pmi.client().barrier())?;
    let cores = plan.cores[plan.hosts[me] as usize];
    let settings = Settings { hosts: plan.hosts, secret: plan.secret, ..Settings::on_one_host(0) };
    let (me, overseer) = (Peer(me as u32), pmi.clone());
    let rank = Rank::start(Start { me, settings, memory, cores, overseer, fences, threading })?;
    pmi.rank.get_or_init(|| Arc::downgrade(&rank));
    Ok(Some(rank))
}

/// Only rank 0 reads every card, so that the launcher's work does not grow with the job squared.
fn agree(client: &mut Client, me: usize, size: usize) -> io::Result<Plan> {
    if me == 0 {
        client.put("version", &GREETING)?;
    }
    client.put(&format!("card{me}"), &Card::of_this_process()?)?;
    client.barrier()?;
    let theirs: String = client.get("version")?;
    if theirs != GREETING {
        return Err(io::Error::other(format!("it uses {GREETING}, but rank 0 uses {theirs}")));
    }
    if me == 0 {
        let plan = Plan::new((0..size).map(|rank| client.get(&format!("card{rank}"))))?;
        client.put("plan", &plan)?;
    }
    client.barrier()?;
    client.get("plan")
}

/// Waits for the exit status, since a rank that leaves by `?` says goodbye like any other, and
/// these launchers would let the rest of the job wait for it.
fn leave(status: u8) {
    match JOINED.get() {
        Some((_, process)) if *process != std::process::id() => {}
        Some((pmi, _)) if status != 0 => {
            pmi.end_job(status, &format!("exited with status {status}"))
        }
        Some((pmi, _)) => _ = pmi.client().finalize(),
        None => {}
    }
}

impl Pmi {
    fn client(&self) -> MutexGuard<'_, Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn end_job(&self, status: u8, cause: &str) -> ! {
        process::flush_c_streams();
        _ = io::stderr().write_all(format!("pcdp: rank {} {cause}\n", self.me).as_bytes());
        // MPICH's launcher drops what it has not read when it hears of the abort.
        process::await_output_read();
        _ = self.client().abort(status);
        process::exit_now(status)
    }

    fn serve(&self, message: FromRank) -> io::Result<()> {
        match message {
            FromRank::Listening(address) => {
                self.client().put(&format!("address{}", self.me), &address)?;
                self.client().barrier()?;
            }
            FromRank::Lookup(peer) => {
                let address = self.client().get(&format!("address{peer}"))?;
                // Neither this question nor its answer is under the rank's lock.
                if let Some(rank) = self.rank.wait().upgrade() {
                    rank.hear(ToRank::Address(peer, address));
                }
            }
            FromRank::Goodbye(farewell) if !farewell.faults.is_empty() => {
                self.end_job(1, &format!("misused a collective: {}", farewell.faults.join("; ")));
            }
            FromRank::Abort { status, place } => {
                self.end_job(status, &format!("called abort({status}) at {place}"));
            }
            FromRank::Broken(reason) => self.end_job(1, &format!("cannot go on: {reason}")),
            _ => {}
        }
        Ok(())
    }
}

impl Overseer for Pmi {
    fn tell(&self, message: FromRank) {
        if let Err(error) = self.serve(message) {
            self.end_job(1, &format!("has lost its launcher: {error}"));
        }
    }

    fn patience(&self) -> Option<Duration> {
        None
    }
}
