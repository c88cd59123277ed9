//! One rank's loop: poll the tasks that can go on, and hand each message to whoever waits for it.
//! It knows tasks only as futures, and not the actors' types.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use pcdp::{ANY, Error, Result, Source};

use super::System;
use super::node::{Heading, Life, MAIN, Node, Registration, Seat, State, kind};
use crate::failure::{error_in_words, guarded};
use crate::post::Letter;
use crate::{Failure, Fallible, codec};

/// A rank whose own tasks keep it busy takes in other ranks' messages after so many polls.
const POLLS_PER_LOOK: usize = 64;

struct Executor<'a, M, T> {
    system: &'a System,
    node: &'a Node,
    /// `None` once it has ended.
    main: Pin<&'a mut Option<M>>,
    result: Option<T>,
    /// The tasks after `main`.
    actors: Vec<Life>,
    /// After a failure the rank runs nothing and drops its messages, until all ranks are quiet.
    failure: Option<Failure>,
}

pub fn run<T>(system: &System, main: impl Future<Output = Fallible<T>>) -> Result<T> {
    let (node, main) = (&*system.node, pin!(Some(main)));
    let mut executor = Executor { system, node, main, result: None, actors: vec![], failure: None };
    let outcome = executor.run();
    executor.drop_tasks();
    outcome?;
    match executor.failure {
        Some(failure) => Err(failure.into()),
        None => Ok(executor.result.expect("a rank is not idle before its main has ended")),
    }
}

impl<M: Future<Output = Fallible<T>>, T> Executor<'_, M, T> {
    fn run(&mut self) -> Result<()> {
        let (post, mut polls) = (&self.node.post, 0);
        loop {
            let mut state = self.node.state.borrow_mut();
            let outcome = if let Some(letter) = state.local.pop_front() {
                drop(state);
                self.deliver(letter)
            } else if polls == POLLS_PER_LOOK {
                drop(state);
                polls = 0;
                self.catch_up()
            } else if let Some(task) = state.ready.pop_front() {
                drop(state);
                polls += 1;
                self.poll(task)
            } else {
                // The receive is in the name of a call that waits, for a deadlock report to show.
                let call = state.blocked_call().filter(|_| self.failure.is_none());
                if call.is_none() && state.waves.idle(post)? {
                    return Ok(());
                }
                drop(state);
                polls = 0;
                self.deliver(post.recv_for(call.unwrap_or(post.call), Source::Any)?)
            };
            if let Err(error) = outcome {
                let failure = Failure::of(&error).cloned().ok_or(error)?;
                post.others()
                    .try_for_each(|to| self.node.send_value(to, kind::FAILED, 0, &failure))?;
                self.fail(failure);
            }
        }
    }

    fn catch_up(&mut self) -> Result<()> {
        while let Some(letter) = self.node.post.try_recv(ANY)? {
            self.deliver(letter)?;
        }
        Ok(())
    }

    fn poll(&mut self, task: usize) -> Result<()> {
        let mut state = self.node.state.borrow_mut();
        (state.current, state.parked) = (task, false);
        (state.tasks[task].ready, state.tasks[task].waits) = (false, None);
        self.actors.append(&mut state.born);
        drop(state);

        let (post, mut waker) = (&self.node.post, Context::from_waker(Waker::noop()));
        if task != MAIN {
            if let Poll::Ready(error) = self.actors[task - 1].as_mut().poll(&mut waker) {
                return Err(error);
            }
        } else if let Some(main) = self.main.as_mut().as_pin_mut()
            && let Poll::Ready(outcome) =
                guarded(|| main.poll(&mut waker)).map_err(|panic| post.failure("", panic))?
        {
            self.main.set(None);
            self.node.state.borrow_mut().tasks[MAIN].waits = None;
            self.result = Some(outcome.map_err(|error| self.error_of_main(error))?);
        }
        if self.node.state.borrow().parked || task == MAIN && self.result.is_some() {
            return Ok(());
        }
        let cause = "it awaits a future that is not the actor system's, and nothing would wake it";
        Err(post.failure(if task == MAIN { "main" } else { "a handler" }, cause.into()).into())
    }

    /// A failure that `main` only passed on says all there is to say, as does a rank's death.
    fn error_of_main(&self, error: Box<dyn std::error::Error>) -> Error {
        let words = error_in_words(&*error);
        match error.downcast::<Error>().map(|error| *error) {
            Ok(error @ Error::RankFailed { .. }) => error,
            Ok(error) if Failure::of(&error).is_some() => error,
            _ => self.node.post.failure("", words).into(),
        }
    }

    fn deliver(&mut self, letter: Letter) -> Result<()> {
        let (node, post) = (self.node, &self.node.post);
        let Heading { kind, task } = Heading::of(&letter);
        let mut state = node.state.borrow_mut();
        if kind == kind::WAVE {
            return state.waves.hear(post, &letter);
        }
        state.waves.own.received += 1;
        // Most messages start with a run or a ticket.
        let number = letter.body.bytes().first_chunk().map_or(0, |it| u32::from_le_bytes(*it));
        match kind {
            _ if self.failure.is_some() => {}
            kind::TELL | kind::ASK => {
                let Some(actor) = state.tasks.get_mut(task as usize).filter(|_| number == node.run)
                else {
                    let item = format!("a message from rank {}", letter.source);
                    return Err(post.failure(item, "its actor is of another run".into()).into());
                };
                actor.mailbox.letters.push_back(letter);
                if actor.waits.is_none() {
                    state.wake(task as usize);
                }
            }
            kind::REPLY | kind::REFUSAL => state.answer(number as usize, letter),
            kind::CREDIT => {
                state.release(Seat { rank: letter.source as u32, task }, post.value_of(&letter)?);
            }
            kind::NAME => self.learn_name(&mut state, &letter)?,
            kind::SPAWN => {
                drop(state);
                self.host(&letter, number)?;
            }
            _ => {
                drop(state);
                self.fail(post.value_of(&letter)?);
            }
        }
        Ok(())
    }

    fn learn_name(&self, state: &mut State, letter: &Letter) -> Result<()> {
        let post = &self.node.post;
        let new: Registration = post.value_of(letter)?;
        if state.names.get(&new.name).is_some_and(|old| old.address != new.address) {
            let (item, cause) = (format!("actor {:?}", new.name), "another actor has this name");
            let failure = Failure::new(&post.comm, post.call, letter.source, item, cause.into());
            return Err(Failure { call: "register".into(), place: new.place, ..failure }.into());
        }
        for task in state.seekers.remove(&new.name).unwrap_or_default() {
            state.wake(task);
        }
        state.names.insert(new.name.clone(), new);
        Ok(())
    }

    /// Starts an actor that a rank has sent.
    fn host(&self, letter: &Letter, ticket: u32) -> Result<()> {
        let mut bytes = letter.body.bytes();
        let spawned = codec::take::<(u32, String)>(&mut bytes).and_then(|(_, name)| {
            let unknown = || format!("this rank's Actors lack .hosting::<{name}>()");
            self.node.recipes.get(name.as_str()).ok_or_else(unknown)?(self.system, bytes)
        });
        match spawned.map_err(|cause| self.node.post.failure("", cause)) {
            Ok(address) => self.node.send_value(letter.source, kind::REPLY, 0, &(ticket, address)),
            Err(failure) => {
                self.node.send_value(letter.source, kind::REFUSAL, 0, &(ticket, failure))
            }
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        self.drop_tasks();
    }

    fn drop_tasks(&mut self) {
        let born = std::mem::take(&mut self.node.state.borrow_mut().born);
        drop(born);
        self.actors.clear();
        self.main.set(None);
        self.node.state.borrow_mut().ready.clear();
    }
}
