//! The head's event loop. It looks after links, signals, input and output by itself, and leaves
//! what ranks say and how they exit to its caller. No reader or host can hold it up.

use std::collections::VecDeque;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token, Waker};
use pcdp_protocol::FromRank;
use signal_hook::consts::{
    SIGCHLD, SIGCONT, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use signal_hook_mio::v1_0::Signals;

use super::input::Input;
use super::output::Output;
use super::remote::{self, Remotes};
use super::{Note, Postbox};
use crate::crew::{BEATS_PER_TIMEOUT, Crew};
use crate::failure::{Failure, signal_name, signal_status};
use crate::plan::Plan;
use crate::polling;
use crate::profile::Profiler;
use crate::shard::Shards;
use crate::wire::{Event, Order};

const SIGNALS: Token = Token(usize::MAX);
const NOTES: Token = Token(usize::MAX - 1);

/// How long after the ranks' grace an interrupted head waits for hosts and readers.
const LAST_WORDS: Duration = Duration::from_millis(300);
/// How long ssh and srun have to exit by themselves.
const HANG_UP: Duration = Duration::from_secs(2);
/// The quickest of so many round trips tells a host's time.
const LOOKS_AT_CLOCKS: usize = 8;

/// What a rank has done.
pub enum News {
    Said(usize, Box<FromRank>),
    Exited(usize, ExitStatus),
}

/// How the head is to exit.
pub struct Ending {
    pub status: u8,
    /// The signal that told it to.
    pub signal: Option<i32>,
}

/// The user has told the head to end.
#[derive(Clone, Copy)]
struct Interruption {
    signal: i32,
    /// When it stops waiting for anything.
    quit_at: Instant,
}

pub struct Station<'a> {
    pub plan: &'a Plan,
    pub crew: Crew,
    pub input: Input,
    pub output: Output,
    /// For the caller to take.
    pub news: VecDeque<News>,
    /// The first thing that went wrong outside the program.
    pub fault: Option<Failure>,
    /// `None` unless the job is recorded.
    pub profiler: Option<Profiler>,
    /// Whether the user wants to know who is waiting for what.
    pub is_asked: bool,
    poll: Poll,
    woken: Events,
    signals: Signals,
    notes: Receiver<Note>,
    remotes: Remotes,
    beat_at: Option<Instant>,
    interrupted: Option<Interruption>,
}

impl<'a> Station<'a> {
    pub fn open(plan: &'a Plan, shards: Option<&mut Shards>) -> Result<Self, Failure> {
        let profiler = Profiler::new(plan)?;
        let poll = Poll::new()?;
        let registry = poll.registry();
        let mut signals = Signals::new([SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2])?;
        registry.register(&mut signals, SIGNALS, Interest::READABLE)?;
        let (sender, notes) = channel();
        let postbox = Postbox { notes: sender, waker: Arc::new(Waker::new(registry, NOTES)?) };
        let output = Output::new(plan, postbox.clone())?;

        let mut crew = Crew::default();
        if let Some(shards) = shards {
            shards.enlist(&mut crew, registry)?;
        }
        if Remotes::are_needed(plan) {
            signals.add_signal(SIGCHLD)?;
        }
        let remotes = Remotes::start(plan, &mut crew, registry)?;
        Ok(Self {
            plan,
            crew,
            input: Input::new(postbox, plan.options.explore),
            output,
            news: VecDeque::new(),
            fault: None,
            profiler,
            is_asked: false,
            poll,
            woken: Events::with_capacity(256),
            signals,
            notes,
            remotes,
            beat_at: Remotes::are_needed(plan).then(Instant::now),
            interrupted: None,
        })
    }

    /// Waits until something happens or `deadline` passes, and handles it.
    pub fn turn(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        self.crew.flush(self.poll.registry());
        let quit_at = self.interrupted.map(|it| it.quit_at);
        polling::wait(&mut self.poll, &mut self.woken, [deadline, self.beat_at, quit_at])?;

        let mut events = VecDeque::new();
        for token in self.woken.iter().map(|event| event.token()).collect::<Vec<_>>() {
            match token {
                SIGNALS => {
                    for signal in self.signals.pending() {
                        self.on_signal(signal);
                    }
                }
                NOTES => self.read_notes(),
                Token(remote::FIRST_TOKEN..) => {
                    self.remotes.wake(token, self.plan, &mut self.crew, self.poll.registry())?
                }
                Token(member) => {
                    if let Some(loss) = self.crew.receive(member, &mut events) {
                        events.push_back(Event::Failed(self.remotes.explain(&loss, self.plan)));
                    }
                }
            }
        }
        if polling::due(&mut self.beat_at) {
            self.beat(&mut events);
        }
        events.into_iter().for_each(|event| self.on_event(event));
        Ok(())
    }

    /// Gives the agents a sign of life, and gives up on those that have given none.
    fn beat(&mut self, events: &mut VecDeque<Event>) {
        let limit = self.plan.options.link_timeout;
        self.crew.send(&Order::Beat);
        for loss in self.crew.silent(limit) {
            events.push_back(Event::Failed(self.remotes.explain(&loss, self.plan)));
        }
        let next = Instant::now() + limit / BEATS_PER_TIMEOUT;
        self.beat_at = Some(self.crew.silent_at(limit).map_or(next, |at| at.min(next)));
    }

    /// Has whatever of the job still runs `after` this long ended.
    pub fn stop(&mut self, after: Duration) {
        self.crew.send(&Order::Stop { after, signal: SIGTERM });
    }

    /// Waits until every host is idle.
    pub fn settle(&mut self) -> io::Result<()> {
        while self.crew.is_busy() && !self.is_out_of_time() {
            if self.fault.is_some() {
                self.crew.abandon_absent();
            }
            if self.crew.is_busy() {
                self.turn(None)?;
            }
        }
        self.news.clear();
        Ok(())
    }

    /// Looks at the clocks of the hosts, which must be idle, if a timeline has to join them.
    pub fn compare_clocks(&mut self) -> io::Result<()> {
        if self.profiler.as_mut().is_some_and(Profiler::begin_looks_at_clocks) {
            for _ in 0..LOOKS_AT_CLOCKS {
                self.crew.send(&Order::Clock(pcdp_journal::monotonic_nanoseconds()));
                while self.crew.is_busy() {
                    // After a fault, a shard may be gone and never answer.
                    if self.is_out_of_time() || self.fault.is_some() && self.interrupted.is_none() {
                        return Ok(());
                    }
                    self.turn(None)?;
                }
            }
        }
        Ok(())
    }

    /// Reports how the job ended, and waits for the last output.
    pub fn close(mut self, verdict: Option<Failure>) -> Result<Ending, Failure> {
        self.crew.dismiss();
        self.beat_at = None;
        self.output.finish();
        let mut failure = verdict.or(self.fault.take());
        failure.iter().for_each(|failure| self.output.say(&failure.cause));
        if let Some(profiler) = self.profiler.take() {
            let (stats, faults) = profiler.conclude(self.plan, failure.as_ref());
            self.output.say(&stats);
            faults.iter().for_each(|fault| self.output.say(&fault.cause));
            failure = failure.or(faults.into_iter().next());
            self.allow_last_words();
        }
        while self.output.is_busy() && !self.is_out_of_time() {
            self.turn(None)?;
            if let (None, Some(late)) = (&failure, self.fault.take()) {
                self.output.say(&late.cause);
                failure = Some(late);
            }
        }
        self.let_carriers_exit()?;
        let status = failure.map_or(0, |failure| failure.status);
        Ok(Ending { status, signal: self.interrupted.map(|it| it.signal) })
    }

    fn let_carriers_exit(&mut self) -> io::Result<()> {
        let give_up_at = Instant::now() + HANG_UP;
        while self.remotes.are_hanging_up(&self.crew)
            && Instant::now() < give_up_at
            && !self.is_out_of_time()
        {
            self.turn(Some(give_up_at))?;
        }
        Ok(())
    }

    fn is_out_of_time(&self) -> bool {
        self.interrupted.is_some_and(|it| it.quit_at <= Instant::now())
    }

    /// Keeps the time that a profile takes from counting against an interrupted head.
    fn allow_last_words(&mut self) {
        if let Some(it) = &mut self.interrupted {
            it.quit_at = it.quit_at.max(Instant::now() + LAST_WORDS);
        }
    }

    fn fail(&mut self, fault: Failure) {
        self.fault.get_or_insert(fault);
        self.stop(Duration::ZERO);
    }

    fn on_event(&mut self, event: Event) {
        match event {
            Event::Output(stream, bytes) => self.output.take(stream, bytes),
            Event::InputWanted => self.input.want().iter().for_each(|order| self.crew.send(order)),
            Event::Warning(text) => self.output.say(&text),
            Event::Failed(fault) => self.fail(fault),
            Event::Journal(rank, timing, piece) => {
                self.profiler.iter_mut().for_each(|it| it.take(rank, timing, &piece));
                self.allow_last_words();
            }
            Event::Clock { rank, asked, answered } => {
                let host = self.plan.settings.hosts[rank] as usize;
                self.profiler.iter_mut().for_each(|it| it.take_clock(host, asked, answered));
            }
            Event::Idle(_) | Event::Beat => {}
            Event::Said(rank, message) => self.news.push_back(News::Said(rank, message)),
            Event::Exited(rank, status) => {
                self.news.push_back(News::Exited(rank, ExitStatus::from_raw(status)))
            }
        }
    }

    fn read_notes(&mut self) {
        while let Ok(note) = self.notes.try_recv() {
            match note {
                Note::Read(Ok(bytes)) => {
                    self.input.arrived(bytes).iter().for_each(|order| self.crew.send(order))
                }
                Note::Read(Err(error)) => {
                    self.fail(Failure::fault(format!("cannot read standard input: {error}")))
                }
                Note::Written(stream, bytes) => {
                    self.output.written(bytes);
                    self.crew.send(&Order::Credit(stream, bytes));
                }
                Note::Failed(fault) => self.fail(fault),
            }
        }
    }

    fn interrupt(&mut self, signal: i32) {
        self.crew.send(&Order::Stop { after: Duration::ZERO, signal });
        self.fail(Failure::new(signal_status(signal), format!("ended by {}", signal_name(signal))));
        let is_insistent = signal == SIGINT && self.interrupted.is_some();
        let patience =
            if is_insistent { Duration::ZERO } else { self.plan.options.grace + LAST_WORDS };
        self.interrupted = Some(Interruption { signal, quit_at: Instant::now() + patience });
    }

    fn on_signal(&mut self, signal: i32) {
        match signal {
            SIGCHLD => {
                self.remotes.ended_early(&self.crew).into_iter().for_each(|fault| self.fail(fault))
            }
            // gdb has the terminal, and takes Ctrl-C to stop its rank.
            SIGINT if self.plan.options.gdb.is_some() => {}
            SIGINT | SIGTERM => self.interrupt(signal),
            SIGQUIT => self.is_asked = true,
            SIGTSTP => {
                self.crew.send(&Order::Signal(SIGTSTP));
                self.crew.flush(self.poll.registry());
                let _ = signal_hook::low_level::raise(SIGSTOP);
                self.crew.forgive_silence();
                self.crew.send(&Order::Signal(SIGCONT));
            }
            _ => self.crew.send(&Order::Signal(signal)),
        }
    }
}
