//! Actors: order, bounds, errors, and the end of a run.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use pcdp::Sum;
use pcdp_patterns::{Actor, ActorRef, Actors, Context, Failure, Fallible, System};
use serde::{Deserialize, Serialize};

use crate::{at_every_size, deadlock, failure};

/// Starts an actor on the last rank, and finds it on all.
async fn on_last_rank<A: Actor>(actors: &System, actor: A) -> Fallible<ActorRef<A>> {
    if actors.rank() == actors.size() - 1 {
        actors.register("it", actors.spawn(actor))?;
    }
    Ok(actors.find("it").await?)
}

/// Checks that each rank's numbers come in order, and counts them.
struct Counter(Arc<Vec<AtomicU64>>);

impl Actor for Counter {
    type Message = (usize, u64);
    type Reply = u64;
    const MAILBOX: usize = 5;

    async fn handle(&mut self, (rank, n): (usize, u64), _: &Context<Self>) -> Fallible<u64> {
        assert_eq!(self.0[rank].fetch_add(1, SeqCst), n);
        Ok(n)
    }
}

#[test]
fn each_senders_messages_keep_their_order_and_stay_within_the_mailbox() {
    for size in crate::SIZES {
        let handled = Arc::new(Vec::from_iter((0..size).map(|_| AtomicU64::new(0))));
        let job = pcdp::testing::run(size, |world| {
            Actors::new(&world).run(async |actors| {
                let (counter, me) =
                    (on_last_rank(actors, Counter(handled.clone())).await?, world.rank());
                let mut replies = Vec::new();
                for n in 0..500 {
                    match n % 7 {
                        0 => assert_eq!(actors.ask(counter, (me, n)).await?, n),
                        1 => replies.push((actors.request(counter, (me, n)).await?, n)),
                        2 => drop(actors.request(counter, (me, n)).await?),
                        _ => actors.tell(counter, (me, n)).await?,
                    }
                    assert!(n - handled[me].load(SeqCst).min(n) <= Counter::MAILBOX as u64);
                }
                for (reply, n) in replies {
                    assert_eq!(reply.await?, n);
                }
                Ok(())
            })
        });
        job.unwrap();
        assert!(handled.iter().all(|count| count.load(SeqCst) == 500));
    }
}

/// Makes two more of its kind on other ranks, down to some depth, and has the leaves report.
#[derive(Serialize, Deserialize)]
struct Branch;

struct Leaves(Arc<AtomicU64>);

impl Actor for Branch {
    type Message = (usize, ActorRef<Leaves>);
    type Reply = ();

    async fn handle(&mut self, (depth, leaves): Self::Message, actors: &Context<Self>) -> Fallible {
        if depth == 0 {
            return Ok(actors.tell(leaves, ()).await?);
        }
        for step in [1, depth] {
            let child =
                actors.spawn_on((actors.me().rank() + step) % actors.size(), Branch).await?;
            actors.tell(child, (depth - 1, leaves)).await?;
        }
        Ok(())
    }
}

impl Actor for Leaves {
    type Message = ();
    type Reply = ();

    async fn handle(&mut self, (): (), _: &Context<Self>) -> Fallible {
        self.0.fetch_add(1, SeqCst);
        Ok(())
    }
}

#[test]
fn a_run_ends_only_when_all_the_work_that_actors_start_is_done() {
    at_every_size(|world| {
        let count = Arc::new(AtomicU64::new(0));
        Actors::new(world).hosting::<Branch>().run(async |actors| {
            if world.rank() == 0 {
                let leaves = actors.spawn(Leaves(count.clone()));
                actors.tell(actors.spawn(Branch), (8, leaves)).await?;
            }
            Ok(())
        })?;
        assert_eq!(world.allreduce_value(count.load(SeqCst), Sum)?, 256);
        Actors::new(world).run(async |_| Ok(()))
    });
}

struct Parser;

impl Actor for Parser {
    type Message = String;
    type Reply = u8;

    async fn handle(&mut self, text: String, actors: &Context<Self>) -> Fallible<u8> {
        assert!(text != "panic", "as asked");
        match &*text {
            "itself" => Ok(actors.ask(actors.me(), "1".into()).await?),
            "for ever" => Ok(actors.tell(actors.me(), text).await.map(|()| 0)?),
            _ => Ok(text.parse()?),
        }
    }
}

#[test]
fn an_error_reaches_the_caller_and_the_actor_lives_on() {
    at_every_size(|world| {
        Actors::new(world).run(async |actors| {
            let parser = on_last_rank(actors, Parser).await?;
            let (error, line) = (actors.ask(parser, "x".into()).await.unwrap_err(), line!());
            let failure = Failure::of(&error).unwrap();
            assert_eq!(failure.rank, world.size() - 1);
            assert_eq!(failure.cause, "invalid digit found in string");
            assert!(
                failure.item.contains("Parser") && failure.place.ends_with(&format!(":{line}"))
            );
            assert_eq!(actors.ask(parser, "7".into()).await?, 7);
            Ok(())
        })
    });
}

#[test]
fn a_panic_or_an_error_that_nobody_asked_for_ends_the_run_on_every_rank() {
    at_every_size(|world| {
        for (text, cause) in
            [("panic", "panicked: as asked"), ("x", "invalid digit found in string")]
        {
            let outcome = Actors::new(world).run(async |actors| {
                actors.tell(actors.spawn(Parser), "for ever".into()).await?;
                let parser = on_last_rank(actors, Parser).await?;
                if world.rank() == 0 {
                    actors.tell(parser, text.into()).await?;
                }
                Ok(actors.find::<Parser>("never").await?)
            });
            let failure = failure(world, outcome)?;
            assert_eq!((failure.rank, &*failure.cause), (world.size() - 1, cause));
            assert!(failure.item.starts_with("message 0 of ") && failure.item.ends_with("rank 0"));
        }
        Ok(())
    });
}

#[test]
fn misuse_is_named() {
    pcdp::testing::run(2, |world| {
        let says = |error: pcdp::Error, text| assert!(error.to_string().contains(text), "{error}");
        let old = Actors::new(&world).run(async |actors| {
            let parser = on_last_rank(actors, Parser).await?;
            says(actors.find::<Branch>("it").await.unwrap_err(), "Parser, not a");
            says(actors.spawn_on(0, Branch).await.unwrap_err(), "hosting::<");
            says(actors.spawn_on(2, Branch).await.unwrap_err(), "rank 2 is out of range");
            Ok(parser)
        })?;
        let stale = Actors::new(&world).run(async |actors| {
            actors.spawn(Parser);
            Ok(actors.ask(old, "1".into()).await?)
        });
        says(stale.unwrap_err(), "another run");
        let twice = Actors::new(&world).run(async |it| Ok(it.register("one", it.spawn(Parser))?));
        says(twice.unwrap_err(), "\"one\": another actor has this name");
        let foreign = Actors::new(&world).run(async |_| std::future::pending::<Fallible>().await);
        says(foreign.unwrap_err(), "nothing would wake it");
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_deadlock_names_the_line_that_awaits() {
    for size in [1, 3] {
        let line = line!() + 2;
        let report = deadlock(size, |world| {
            Actors::new(world).run(async |it| Ok(it.find::<Parser>("nobody").await.map(drop)?))
        });
        assert!(
            report.contains("find") && report.contains(&format!("actors.rs:{line}")),
            "{report}"
        );

        let report = deadlock(size, |world| {
            Actors::new(world)
                .run(async |it| Ok(it.tell(it.spawn(Parser), "itself".into()).await?))
        });
        assert!(report.contains("ask"), "{report}");
    }
}
