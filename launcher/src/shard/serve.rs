//! The life of a shard: carries out the head's orders, reports what its ranks do, and leaves no
//! descendant behind, however the job or the head ends.

use std::io;
use std::ops::Range;
use std::time::Instant;

use mio::{Events, Interest, Poll, Registry, Token};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{Pid, setpgid};
use pcdp_protocol::{Admission, Settings};
use signal_hook::consts::{SIGCHLD, SIGTERM};
use signal_hook_mio::v1_0::Signals;

use super::journals::Journals;
use super::run::{INLET, Run};
use super::spawn::Spawner;
use super::switchboard::{FIRST_TOKEN, Switchboard};
use super::{Host, SURVIVED, terminated};
use crate::failure::Failure;
use crate::link::Link;
use crate::os::{self, Reaped};
use crate::polling;
use crate::wire::{Event, Order};

const HEAD: Token = Token(FIRST_TOKEN - 1);
const SIGNALS: Token = Token(FIRST_TOKEN - 2);

/// Tends the ranks in these seats until the link closes, and exits.
pub fn serve(host: &Host, seats: Range<usize>, head: Link) -> ! {
    let mut shard = Shard { host, seats, head, run: None };
    if let Err(error) = shard.serve() {
        let cause = format!("the agent on {} failed: {error}", host.assignment.host);
        shard.head.send(&Event::Failed(Failure::fault(cause)));
        let _ = shard.head.write_out();
    }
    if let Some(run) = shard.run.take() {
        run.signal_groups(Signal::SIGKILL);
        // Looking for descendants takes descriptors, which may be what ran out.
        drop(run);
        os::kill_descendants();
    }
    std::process::exit(0)
}

struct Shard<'a> {
    host: &'a Host<'a>,
    seats: Range<usize>,
    head: Link,
    run: Option<Run<'a>>,
}

impl<'a> Shard<'a> {
    fn serve(&mut self) -> io::Result<()> {
        // Whatever kills the head, by its group or by its name, should leave this one to clean up.
        setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
        prctl::set_name(c"pcdp-shard")?;
        prctl::set_child_subreaper(true)?;
        let mut poll = Poll::new()?;
        let mut signals = Signals::new(SURVIVED.iter().chain([&SIGCHLD]))?;
        poll.registry().register(&mut signals, SIGNALS, Interest::READABLE)?;
        self.head.register(poll.registry(), HEAD)?;
        if let (0, Some(warning)) = (self.seats.start, &self.host.pins.warning) {
            self.head.send(&Event::Warning(warning.clone()));
        }

        let mut woken = Events::with_capacity(256);
        loop {
            let timers = self
                .run
                .iter()
                .flat_map(|run| [run.stop_at, run.kill_at, run.switchboard.retry_at]);
            polling::wait(&mut poll, &mut woken, timers)?;
            let registry = poll.registry();
            for token in woken.iter().map(|event| event.token()) {
                match (token, &mut self.run) {
                    (HEAD, _) => loop {
                        match self.head.receive() {
                            Ok(Some(order)) => self.obey(order, registry)?,
                            Ok(None) => break,
                            Err(_) => return Ok(()),
                        }
                    },
                    (SIGNALS, _) => {
                        if signals.pending().filter(|&signal| signal == SIGTERM).count() > 0 {
                            self.head.send(&Event::Failed(terminated(&self.host.assignment.host)));
                        }
                        self.reap(registry);
                    }
                    (_, None) => {}
                    (INLET, Some(run)) => run.inlet.pump(&mut self.head),
                    (Token(FIRST_TOKEN..), Some(run)) => {
                        run.switchboard.wake(token, &mut self.head, registry)?
                    }
                    (Token(outlet), Some(run)) => run.outlets[outlet].pump(0, &mut self.head),
                }
            }
            self.keep_time(registry);
            self.head.flush(registry);
        }
    }

    fn obey(&mut self, order: Order, registry: &Registry) -> io::Result<()> {
        match (order, &mut self.run) {
            (Order::Start(settings), _) => self.start(settings, registry)?,
            (Order::Reset, _) => {
                self.host.memory.set_len(0)?;
                self.head.send(&Event::Idle(self.seats.len()));
            }
            (Order::Clock(asked), _) => {
                let rank = self.host.assignment.seats[self.seats.start].rank;
                let answered = pcdp_journal::monotonic_nanoseconds();
                self.head.send(&Event::Clock { rank, asked, answered });
                self.head.send(&Event::Idle(self.seats.len()));
            }
            (Order::Beat, _) | (_, None) => {}
            (Order::Tell(rank, message), Some(run)) => {
                run.switchboard.tell(rank, &message, registry)
            }
            (Order::Input(bytes), Some(run)) => run.inlet.supply(bytes, &mut self.head),
            (Order::Credit(stream, bytes), Some(run)) => {
                if let Some(&outlet) = run.outlet_of.get(&stream) {
                    run.outlets[outlet].pump(bytes, &mut self.head);
                }
            }
            (Order::Signal(signal), Some(run)) => run.pass_on(signal.try_into()?),
            (Order::Stop { after, signal }, Some(run)) => {
                if run.stop_signal.is_none() {
                    run.stop_signal = Some(signal.try_into()?);
                    run.stop_at = Some(Instant::now() + after);
                }
            }
        }
        Ok(())
    }

    fn start(&mut self, settings: Settings, registry: &Registry) -> io::Result<()> {
        let (host, size) = (self.host, settings.hosts.len());
        let seats = &host.assignment.seats;
        let welcome = Admission::Welcome { settings, cores: host.cores };
        let ranks = seats[self.seats.clone()].iter().map(|seat| seat.rank);
        let mut switchboard = Switchboard::open(host, ranks, &welcome, registry)?;
        switchboard.journals = host.assignment.records.map(|records| Journals::new(size, records));
        let name = switchboard.name().to_owned();
        let run = self.run.insert(Run::new(switchboard));
        let mut spawner = Spawner::new(host, size, &name);
        for local_rank in self.seats.clone() {
            match spawner.spawn(local_rank) {
                Ok(child) => {
                    let (rank, window) = (seats[local_rank].rank, host.assignment.window);
                    run.adopt(rank, child, window, &mut self.head, registry)?;
                }
                Err(failure) => {
                    self.head.send(&Event::Failed(failure));
                    break;
                }
            }
        }
        self.reap(registry);
        Ok(())
    }

    fn reap(&mut self, registry: &Registry) {
        while let Some(run) = &mut self.run {
            match os::reap() {
                Reaped::Child(pid, status) => run.note(pid, status, &mut self.head, registry),
                Reaped::NoneYet => return,
                Reaped::NoChildren => self.finish(),
            }
        }
    }

    fn keep_time(&mut self, registry: &Registry) {
        let Some(run) = &mut self.run else { return };
        if polling::due(&mut run.switchboard.retry_at) {
            run.switchboard.welcome(&mut self.head, registry);
        }
        if let (true, Some(signal)) = (polling::due(&mut run.stop_at), run.stop_signal) {
            run.signal_groups(signal);
            run.signal_groups(Signal::SIGCONT);
            run.kill_at = Some(Instant::now() + self.host.assignment.grace);
        }
        // The grace is for ranks, not for what they leave behind.
        if polling::due(&mut run.kill_at) || (run.kill_at.is_some() && run.ranks.is_empty()) {
            run.signal_groups(Signal::SIGKILL);
            os::kill_descendants();
            self.finish();
        }
    }

    fn finish(&mut self) {
        if let Some(run) = self.run.take() {
            run.outlets.into_iter().for_each(|mut outlet| outlet.drain(&mut self.head));
            run.switchboard.journals.into_iter().for_each(|journals| journals.send(&mut self.head));
        }
        self.head.send(&Event::Idle(self.seats.len()));
    }
}
