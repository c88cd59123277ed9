//! An actor's side of a message: waiting in the mailbox, being handled, and being answered.
//! It runs inside the actor's task, and never receives from the communicator.

use std::any::type_name;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use pcdp::{Error, Result};

use super::node::{Heading, Map, Node, kind};
use super::{Actor, Context};
use crate::codec;
use crate::failure::{error_in_words, guarded};
use crate::post::Letter;

/// The messages that an actor handles before it lets the rank's other tasks run.
const TURN: u64 = 32;

#[derive(Default)]
pub struct Mailbox {
    pub letters: VecDeque<Letter>,
    /// For each rank, the `TELL`s that have been taken and that it has had no credit for.
    owed: Map<usize, usize>,
}

/// Handles an actor's messages until the run fails.
pub async fn live<A: Actor>(mut actor: A, context: Context<A>) -> Error {
    let mut count = 0;
    loop {
        let letter = next(&context.node, count % TURN == TURN - 1).await;
        if let Err(error) = handle(&mut actor, &context, letter, count).await {
            return error;
        }
        count += 1;
    }
}

/// The current task's next message.
fn next(node: &Node, mut gives_way: bool) -> impl Future<Output = Letter> {
    poll_fn(move |_| {
        let state = &mut *node.state.borrow_mut();
        let letters = &mut state.tasks[state.current].mailbox.letters;
        if std::mem::take(&mut gives_way) && !letters.is_empty() {
            state.wake(state.current);
        } else if let Some(letter) = letters.pop_front() {
            return Poll::Ready(letter);
        }
        state.parked = true;
        Poll::Pending
    })
}

async fn handle<A: Actor>(
    actor: &mut A,
    context: &Context<A>,
    letter: Letter,
    count: u64,
) -> Result<()> {
    let (node, sender, task) = (&*context.node, letter.source, context.me.address.task);
    let is_asked = Heading::of(&letter).kind == kind::ASK;
    let failure = |cause| {
        let item = format!("message {count} of {}, from rank {sender}", type_name::<A>());
        node.post.failure(item, cause)
    };
    if !is_asked {
        give_credit(node, task, sender, A::MAILBOX)?;
    }
    let decoded = codec::decode::<(u32, u32, A::Message)>(letter.body.bytes());
    let (_, ticket, message) = decoded.map_err(failure)?;
    drop(letter);

    let mut handling = pin!(actor.handle(message, context));
    let watched = poll_fn(|waker| match guarded(|| handling.as_mut().poll(waker)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    });
    let reply = watched.await.map_err(failure)?.map_err(|error| error_in_words(&*error));
    if !is_asked {
        return Ok(reply.map(drop).map_err(failure)?);
    }
    match reply.and_then(|reply| node.encode(&(ticket, reply))) {
        Ok(body) => node.send(sender, kind::REPLY, 0, body),
        Err(cause) => node.send_value(sender, kind::REFUSAL, 0, &(ticket, failure(cause))),
    }
}

/// Tells a rank of the room that it has in a mailbox, once that is half of it.
fn give_credit(node: &Node, task: u32, sender: usize, mailbox: usize) -> Result<()> {
    let mut state = node.state.borrow_mut();
    let owed = state.tasks[task as usize].mailbox.owed.entry(sender).or_default();
    *owed += 1;
    if *owed < mailbox / 2 {
        return Ok(());
    }
    let credit = std::mem::take(owed);
    drop(state);
    node.send_value(sender, kind::CREDIT, task, &credit)
}
