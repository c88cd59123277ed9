//! Actors. Each is a task that takes its mailbox's messages in turn. A rank runs its tasks on the
//! calling thread, and waits in a receive when none can go on.

mod executor;
mod mailbox;
mod node;
mod system;
mod termination;

use std::any::type_name;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::ops::Deref;

use pcdp::{Comm, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use system::{Pending, System};

use self::node::{Address, Node, Recipes};
use crate::post::Post;
use crate::{Fallible, codec};

/// State that lives on one rank, and handles messages from any, one at a time.
pub trait Actor: Sized + 'static {
    /// What it is sent. An enum gives it several methods.
    type Message: Serialize + DeserializeOwned;
    /// What [`System::ask`] returns.
    type Reply: Serialize + DeserializeOwned;

    /// How many messages each rank may have waiting for it, before the next sender waits.
    const MAILBOX: usize = 64;

    /// Handles one message; write it as an `async fn`. While it awaits, its rank's other actors
    /// run, and its own messages wait.
    ///
    /// An error goes to whoever asked, and the actor lives on. An error that nobody asked for, or
    /// a panic, ends [`Actors::run`] on every rank.
    fn handle(
        &mut self,
        message: Self::Message,
        context: &Context<Self>,
    ) -> impl Future<Output = Fallible<Self::Reply>>;
}

/// Where an actor is. It can be sent in messages, and holds for one [`Actors::run`].
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct ActorRef<A> {
    address: Address,
    actor: PhantomData<fn() -> A>,
}

impl<A> ActorRef<A> {
    fn new(address: Address) -> Self {
        Self { address, actor: PhantomData }
    }

    /// The rank that the actor lives on.
    pub fn rank(&self) -> usize {
        self.address.rank as usize
    }
}

impl<A> Clone for ActorRef<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for ActorRef<A> {}

impl<A> PartialEq for ActorRef<A> {
    fn eq(&self, other: &Self) -> bool {
        self.address == other.address
    }
}

impl<A> Eq for ActorRef<A> {}

impl<A> Hash for ActorRef<A> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.address.hash(state);
    }
}

impl<A> std::fmt::Debug for ActorRef<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "actor {} ({}) on rank {}", self.address.task, type_name::<A>(), self.rank())
    }
}

/// What a handler is given: its own reference, and the [`System`], which it derefs to.
pub struct Context<A> {
    system: System,
    me: ActorRef<A>,
}

impl<A> Context<A> {
    /// The actor whose handler this is.
    pub fn me(&self) -> ActorRef<A> {
        self.me
    }
}

impl<A> Deref for Context<A> {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}

/// Runs [`Actor`]s on the ranks of a communicator.
///
/// ```
/// use pcdp_patterns::{Actor, Actors, Context, Fallible};
///
/// struct Counter(u64);
///
/// impl Actor for Counter {
///     type Message = u64;
///     type Reply = u64;
///
///     async fn handle(&mut self, more: u64, _: &Context<Self>) -> Fallible<u64> {
///         self.0 += more;
///         Ok(self.0)
///     }
/// }
///
/// # pcdp::testing::run(3, |world| {
/// let seen = Actors::new(&world).run(async |system| {
///     if world.rank() == 0 {
///         system.register("counter", system.spawn(Counter(0)))?;
///     }
///     let counter = system.find::<Counter>("counter").await?;
///     system.tell(counter, 10).await?;
///     Ok(system.ask(counter, 0).await?)
/// })?;
/// assert!(seen >= 10);
/// # Ok(()) }).unwrap();
/// ```
#[must_use = "actors live in `run`"]
pub struct Actors<'a> {
    comm: &'a Comm,
    recipes: Recipes,
}

impl<'a> Actors<'a> {
    /// For the ranks of `comm`.
    pub fn new(comm: &'a Comm) -> Self {
        Self { comm, recipes: Recipes::default() }
    }

    /// Lets [`System::spawn_on`] place actors of type `A` on this rank.
    pub fn hosting<A: Actor + DeserializeOwned>(mut self) -> Self {
        let recipe =
            |system: &System, bytes: &[u8]| Ok(system.spawn(codec::decode::<A>(bytes)?).address);
        self.recipes.insert(type_name::<A>(), recipe);
        self
    }

    /// Runs `main`, and this rank's actors whenever it awaits and after it ends. Returns its result
    /// once every rank's `main` has ended, every actor is idle and no message is under way.
    ///
    /// A collective. Only the futures of [`System`] may be awaited.
    #[track_caller]
    pub fn run<T>(self, main: impl AsyncFnOnce(&System) -> Fallible<T>) -> Result<T> {
        let system = System::new(Node::new(Post::open(self.comm, "Actors::run")?, self.recipes));
        executor::run(&system, main(&system))
    }
}
