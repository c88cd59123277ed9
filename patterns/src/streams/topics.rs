//! Publish and subscribe. A rank that waits to publish runs its own subscribers meanwhile, so
//! ranks that publish to each other cannot block each other.

use std::any::type_name;
use std::collections::HashMap;
use std::marker::PhantomData;

use pcdp::raw::Call;
use pcdp::{ANY, Comm, Error, Result, Source};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flow::{Inlet, Lookout, Outlet, tag};
use crate::failure::{agree, attempt};
use crate::post::{Letter, Post};
use crate::{Failure, Fallible, codec};

/// The name of a stream of messages of type `T`.
#[derive(Debug)]
pub struct Topic<'n, T> {
    name: &'n str,
    messages: PhantomData<fn(T) -> T>,
}

impl<'n, T> Topic<'n, T> {
    /// The topic of this name. All ranks must give it the same type.
    pub const fn new(name: &'n str) -> Self {
        Self { name, messages: PhantomData }
    }
}

impl<T> Clone for Topic<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Topic<'_, T> {}

type Handler<'a> = Box<dyn FnMut(usize, &[u8]) -> Fallible + 'a>;

/// One of this rank's subscriptions.
struct Subscription<'a> {
    topic: String,
    type_name: &'static str,
    call: Call,
    handler: Handler<'a>,
    handled: u64,
}

/// A subscription of any rank's, as a publisher needs it.
struct Subscriber {
    rank: usize,
    /// Its place among its rank's.
    index: usize,
    type_name: String,
}

/// Publish and subscribe among the ranks of a communicator.
///
/// Each rank says what it subscribes to, and then all call [`run`](Self::run). Every subscriber
/// gets every message of its topic, each publisher's in order. A slow one holds publishers back.
///
/// ```
/// use pcdp_patterns::{Topic, Topics};
/// const PRICES: Topic<f64> = Topic::new("prices");
///
/// # pcdp::testing::run(3, |world| {
/// let mut total = 0.0;
/// Topics::new(&world)
///     .subscribe(PRICES, |_from, price| {
///         total += price;
///         Ok(())
///     })
///     .run(|topics| Ok(topics.publish(PRICES, &1.5)?))?;
/// assert_eq!(total, 4.5);
/// # Ok(()) }).unwrap();
/// ```
#[must_use = "subscribers are called in `run`"]
pub struct Topics<'a> {
    comm: &'a Comm,
    subscriptions: Vec<Subscription<'a>>,
}

impl<'a> Topics<'a> {
    /// For the ranks of `comm`.
    pub fn new(comm: &'a Comm) -> Self {
        Self { comm, subscriptions: Vec::new() }
    }

    /// Has `handler` called on this rank with the publisher and the message, for each of `topic`.
    #[track_caller]
    pub fn subscribe<T: DeserializeOwned>(
        mut self,
        topic: Topic<'_, T>,
        mut handler: impl FnMut(usize, T) -> Fallible + 'a,
    ) -> Self {
        self.subscriptions.push(Subscription {
            topic: topic.name.into(),
            type_name: type_name::<T>(),
            call: Call::here("subscribe"),
            handler: Box::new(move |from, bytes| handler(from, codec::decode(bytes)?)),
            handled: 0,
        });
        self
    }

    /// Calls `publish`, and returns its result once every rank's has returned and this rank has
    /// handled all its messages. Handlers run inside [`Publisher::publish`], and after `publish`.
    #[track_caller]
    pub fn run<R>(self, publish: impl FnOnce(&mut Publisher<'a>) -> Fallible<R>) -> Result<R> {
        let post = Post::open(self.comm, "Topics::run")?;
        let own = self.subscriptions.iter().map(|it| (it.topic.clone(), it.type_name.to_owned()));
        let mut subscribers = HashMap::<_, Vec<_>, _>::default();
        for (rank, all) in post.comm.allgather_obj(&Vec::from_iter(own))?.into_iter().enumerate() {
            for (index, (topic, type_name)) in all.into_iter().enumerate() {
                subscribers.entry(topic).or_default().push(Subscriber { rank, index, type_name });
            }
        }
        let size = post.comm.size();
        let node = Node {
            lookout: Lookout::new(&post),
            post,
            subscriptions: self.subscriptions,
            links: vec![Link::default(); size],
            last_words: 0,
            failure: None,
            stopped: false,
        };
        let mut publisher = Publisher { node, subscribers, body: Vec::new() };
        let outcome = attempt(|| publish(&mut publisher));
        publisher.node.finish(outcome)
    }
}

/// What [`Topics::run`] gives a rank to publish with.
pub struct Publisher<'a> {
    node: Node<'a>,
    subscribers: HashMap<String, Vec<Subscriber>, foldhash::fast::FixedState>,
    body: Vec<u8>,
}

impl Publisher<'_> {
    /// Sends a message to every subscriber of `topic`, if it has any, and waits if one is too far
    /// behind. Fails once any rank has failed.
    #[track_caller]
    pub fn publish<T: Serialize>(&mut self, topic: Topic<'_, T>, message: &T) -> Result<()> {
        let (node, call) = (&mut self.node, Call::here("publish"));
        let refusal = |post: &Post, cause| -> Error {
            post.failure_in(call, format!("topic {:?}", topic.name), cause).into()
        };
        let subscribers = self.subscribers.get(topic.name).map_or(&[][..], Vec::as_slice);
        if let Some(other) = subscribers.iter().find(|it| it.type_name != type_name::<T>()) {
            let (rank, theirs, ours) = (other.rank, &other.type_name, type_name::<T>());
            return Err(refusal(&node.post, format!("rank {rank} expects {theirs}, not {ours}")));
        }
        self.body.clear();
        codec::append(&mut self.body, message).map_err(|cause| refusal(&node.post, cause))?;
        if node.lookout.is_due() {
            node.catch_up()?;
        }
        for &Subscriber { rank, index, .. } in subscribers {
            while node.links[rank].outlet.is_full() && !node.stopped {
                node.hear(node.post.recv_for(call, Source::Any)?)?;
            }
            if node.stopped {
                break;
            } else if rank == node.post.comm.rank() {
                node.handle(index, rank, &self.body)?;
            } else {
                node.links[rank].outlet.send(
                    &node.post,
                    rank,
                    tag::ITEM + index as u32,
                    &self.body,
                )?;
            }
        }
        match (&node.failure, node.stopped) {
            (Some(failure), _) => Err(failure.clone().into()),
            (None, true) => Err(refusal(&node.post, "another rank has failed".into())),
            (None, false) => Ok(()),
        }
    }
}

/// The streams to and from one other rank.
#[derive(Clone, Default)]
struct Link {
    outlet: Outlet,
    inlet: Inlet,
    /// Whether its `END` has come, after which it reads nothing but `DONE`.
    has_ended: bool,
}

/// One rank's ends of its streams to and from every other.
struct Node<'a> {
    post: Post,
    subscriptions: Vec<Subscription<'a>>,
    links: Vec<Link>,
    lookout: Lookout,
    /// How many `END`s and `DONE`s have come.
    last_words: usize,
    /// This rank's own.
    failure: Option<Failure>,
    /// Whether any rank has failed.
    stopped: bool,
}

impl Node<'_> {
    /// Handles what has come, but not so much that busy publishers keep this one from its turn.
    fn catch_up(&mut self) -> Result<()> {
        const MOST: usize = 1024;
        for _ in 0..MOST {
            let Some(letter) = self.post.try_recv(ANY)? else { break };
            self.hear(letter)?;
        }
        self.lookout.has_looked();
        Ok(())
    }

    fn hear(&mut self, letter: Letter) -> Result<()> {
        match letter.tag {
            tag::CREDIT => self.links[letter.source].outlet.take_credit(&self.post, &letter)?,
            tag::STOP => self.stopped = true,
            tag::DONE => self.last_words += 1,
            tag::END => {
                self.last_words += 1;
                self.links[letter.source].has_ended = true;
                self.stopped |= self.post.value_of::<bool>(&letter)?;
                self.post.send(letter.source, tag::DONE, &[])?;
            }
            item => {
                self.handle((item - tag::ITEM) as usize, letter.source, letter.body.bytes())?;
                self.links[letter.source].inlet.used(&self.post, &letter)?;
            }
        }
        Ok(())
    }

    fn handle(&mut self, index: usize, from: usize, message: &[u8]) -> Result<()> {
        let Subscription { topic, call, handler, handled, .. } = &mut self.subscriptions[index];
        if self.stopped {
            return Ok(());
        } else if let Err(cause) = attempt(|| handler(from, message)) {
            let item = format!("message {handled} of topic {topic:?}, from rank {from}");
            self.failure = Some(self.post.failure_in(*call, item, cause));
            self.stopped = true;
            let mut open = self.post.others().filter(|&rank| !self.links[rank].has_ended);
            return open.try_for_each(|rank| self.post.send(rank, tag::STOP, &[]));
        }
        *handled += 1;
        Ok(())
    }

    /// Ends this rank's streams, and serves the others' until they end.
    #[track_caller]
    fn finish<R>(mut self, outcome: Result<R, String>) -> Result<R> {
        // An error after another rank's failure is only its echo.
        if let (Err(cause), false) = (&outcome, self.stopped) {
            (self.failure, self.stopped) = (Some(self.post.failure("", cause.clone())), true);
        }
        self.post
            .others()
            .try_for_each(|rank| self.post.send_value(rank, tag::END, &self.stopped))?;
        while self.last_words < 2 * (self.links.len() - 1) {
            self.hear(self.post.recv(ANY)?)?;
        }
        agree(&self.post.comm, self.failure.map_or(Ok(()), Err))?;
        Ok(outcome.map_err(|cause| self.post.failure("", cause))?)
    }
}
