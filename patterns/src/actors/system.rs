//! What `main` and handlers call: start an actor, name it, find it, and send to it.
//! A call that cannot go on parks its task, and leaves all waiting to the executor.

use std::any::type_name;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Poll;

use pcdp::Result;
use pcdp::raw::Call;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::node::{Address, Node, Registration, Seat, Task, Ticket, kind};
use super::{Actor, ActorRef, Context, mailbox};
use crate::{Failure, codec};

/// One rank's handle on the actors of all.
///
/// The messages of one sender reach an actor in the order that they were sent.
pub struct System {
    pub(super) node: Rc<Node>,
}

impl System {
    pub(super) fn new(node: Node) -> Self {
        Self { node: Rc::new(node) }
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.node.post.comm.rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.node.post.comm.size()
    }

    /// Starts an actor on this rank. It lives until the run ends.
    pub fn spawn<A: Actor>(&self, actor: A) -> ActorRef<A> {
        let mut state = self.node.state.borrow_mut();
        let (rank, task) = (self.rank() as u32, state.tasks.len() as u32);
        let me = ActorRef::new(Address { rank, task, run: self.node.run });
        let context = Context { system: Self { node: self.node.clone() }, me };
        state.tasks.push(Task::default());
        state.born.push(Box::pin(mailbox::live(actor, context)));
        me
    }

    /// Starts an actor on any rank that is [`hosting`](crate::Actors::hosting) its type.
    #[track_caller]
    pub fn spawn_on<A: Actor + Serialize>(
        &self,
        rank: usize,
        actor: A,
    ) -> impl Future<Output = Result<ActorRef<A>>> {
        let call = Call::here("spawn_on");
        async move {
            self.node.post.comm.raw(call).world_rank(rank)?;
            let pending = Pending::<ActorRef<A>>::new(self, call, None);
            let body = self.encode(call, &(pending.ticket as u32, type_name::<A>(), actor))?;
            self.node.send(rank, kind::SPAWN, 0, body)?;
            pending.await
        }
    }

    /// Gives an actor a name, by which every rank can [`find`](Self::find) it. Two actors of one
    /// name end the run with an error.
    #[track_caller]
    pub fn register<A: Actor>(&self, name: &str, actor: ActorRef<A>) -> Result<()> {
        let place = Call::here("register").site.to_string();
        let type_name = type_name::<A>().into();
        let entry = Registration { name: name.into(), address: actor.address, type_name, place };
        (0..self.size()).try_for_each(|rank| self.node.send_value(rank, kind::NAME, 0, &entry))
    }

    /// The actor of this name, once some rank has registered one.
    #[track_caller]
    pub fn find<A: Actor>(&self, name: &str) -> impl Future<Output = Result<ActorRef<A>>> {
        let call = Call::here("find");
        poll_fn(move |_| {
            let state = &mut *self.node.state.borrow_mut();
            match state.names.get(name) {
                Some(found) if found.type_name == type_name::<A>() => {
                    Poll::Ready(Ok(ActorRef::new(found.address)))
                }
                Some(found) => {
                    let cause = format!("it is a {}, not a {}", found.type_name, type_name::<A>());
                    let failure = self.node.post.failure_in(call, format!("actor {name:?}"), cause);
                    Poll::Ready(Err(failure.into()))
                }
                None => {
                    state.seekers.entry(name.into()).or_default().push(state.current);
                    state.park(call)
                }
            }
        })
    }

    /// Sends a message. It waits only for room in the mailbox.
    #[track_caller]
    pub fn tell<A: Actor>(
        &self,
        actor: ActorRef<A>,
        message: A::Message,
    ) -> impl Future<Output = Result<()>> {
        let call = Call::here("tell");
        async move {
            self.room(call, actor).await;
            self.post(call, actor.address, kind::TELL, 0, &message)
        }
    }

    /// Calls an actor: sends a message, and waits for the handler's reply or error.
    #[track_caller]
    pub fn ask<A: Actor>(
        &self,
        actor: ActorRef<A>,
        message: A::Message,
    ) -> impl Future<Output = Result<A::Reply>> {
        let call = Call::here("ask");
        async move {
            self.room(call, actor).await;
            self.post_question(call, actor, &message)?.await
        }
    }

    /// The first half of [`ask`](Self::ask), for calls that overlap. It waits only for room in the
    /// mailbox, and gives the reply to await later.
    #[track_caller]
    pub fn request<A: Actor>(
        &self,
        actor: ActorRef<A>,
        message: A::Message,
    ) -> impl Future<Output = Result<Pending<A::Reply>>> {
        let call = Call::here("request");
        async move {
            self.room(call, actor).await;
            self.post_question(call, actor, &message)
        }
    }

    /// Waits for a place in an actor's mailbox, and takes it.
    fn room<A: Actor>(&self, call: Call, actor: ActorRef<A>) -> impl Future<Output = ()> {
        poll_fn(move |_| {
            let state = &mut *self.node.state.borrow_mut();
            let window = state.windows.entry(actor.address.seat()).or_default();
            if window.used >= A::MAILBOX.max(1) {
                window.waiters.push(state.current);
                return state.park(call);
            }
            window.used += 1;
            Poll::Ready(())
        })
    }

    fn post_question<A: Actor>(
        &self,
        call: Call,
        ActorRef { address, .. }: ActorRef<A>,
        message: &A::Message,
    ) -> Result<Pending<A::Reply>> {
        let pending = Pending::new(self, call, Some(address.seat()));
        self.post(call, address, kind::ASK, pending.ticket as u32, message)?;
        Ok(pending)
    }

    /// Sends a message that has its place in the mailbox, or gives the place up.
    fn post(
        &self,
        call: Call,
        to: Address,
        kind: u32,
        ticket: u32,
        message: &impl Serialize,
    ) -> Result<()> {
        let body = self.encode(call, &(to.run, ticket, message));
        let body = body.inspect_err(|_| self.node.state.borrow_mut().release(to.seat(), 1))?;
        self.node.send(to.rank as usize, kind, to.task, body)
    }

    fn encode(&self, call: Call, value: &impl Serialize) -> Result<Vec<u8>> {
        self.node.encode(value).map_err(|cause| self.node.post.failure_in(call, "", cause).into())
    }
}

/// A reply to await, from [`System::request`]. If it is dropped, so is the reply or the error.
#[must_use = "a reply or an error is lost unless it is awaited"]
pub struct Pending<R> {
    node: Rc<Node>,
    ticket: usize,
    call: Call,
    reply: PhantomData<fn() -> R>,
}

impl<R> Pending<R> {
    fn new(system: &System, call: Call, asked: Option<Seat>) -> Self {
        let ticket =
            Ticket { asked, waiter: None, answer: None, answered: false, abandoned: false };
        let ticket = system.node.state.borrow_mut().tickets.insert(ticket);
        Self { node: system.node.clone(), ticket, call, reply: PhantomData }
    }
}

impl<R: DeserializeOwned> Future for Pending<R> {
    type Output = Result<R>;

    fn poll(self: Pin<&mut Self>, _: &mut std::task::Context<'_>) -> Poll<Result<R>> {
        let (mut state, call) = (self.node.state.borrow_mut(), self.call);
        let current = state.current;
        let ticket = &mut state.tickets[self.ticket];
        let Some(answer) = ticket.answer.take() else {
            ticket.waiter = Some(current);
            return state.park(call);
        };
        drop(state);
        if answer.tag == kind::REFUSAL {
            let (_, failure): (u32, Failure) = self.node.post.value_of(&answer)?;
            let (call, place) = (call.name.into(), call.site.to_string());
            return Poll::Ready(Err(Failure { call, place, ..failure }.into()));
        }
        let (_, reply): (u32, R) = codec::decode(answer.body.bytes())
            .map_err(|cause| self.node.post.failure_in(call, "the reply", cause))?;
        Poll::Ready(Ok(reply))
    }
}

impl<R> Drop for Pending<R> {
    fn drop(&mut self) {
        let tickets = &mut self.node.state.borrow_mut().tickets;
        if tickets[self.ticket].answered {
            tickets.remove(self.ticket);
        } else {
            tickets[self.ticket].abandoned = true;
        }
    }
}
