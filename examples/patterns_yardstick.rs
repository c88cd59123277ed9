//! Times the patterns, and checks their results.
//!
//!     pcdprun -n 2 target/release/examples/patterns_yardstick [farm|uneven|ask|streams ...]

use std::time::{Duration, Instant};

use pcdp::{Comm, Error, Result};
use pcdp_patterns::{Actor, Actors, Context, Fallible, Farm, Pipeline, Topic, Topics};

const ITEMS: u64 = 1_000_000;
const TOTAL: u64 = ITEMS * (ITEMS - 1) / 2;
const ROUND_TRIPS: u64 = 20_000;

/// This rank's seconds for one round.
fn time(world: &Comm, round: impl FnOnce() -> Result<()>) -> Result<f64> {
    world.barrier()?;
    let start = Instant::now();
    round().map(|()| start.elapsed().as_secs_f64())
}

/// The median of five rounds.
fn seconds(world: &Comm, mut round: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut times = (0..5).map(|_| time(world, &mut round)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2])
}

fn rate(what: &str, seconds: f64) -> String {
    format!("{what}: {:.1} million a second", ITEMS as f64 / seconds / 1e6)
}

fn farm(world: &Comm) -> Result<String> {
    let took = seconds(world, || {
        let results = Farm::new(world).map(0..ITEMS, |n| n + 1)?;
        assert!(results.is_none_or(|results| results.into_iter().eq(1..=ITEMS)));
        Ok(())
    })?;
    Ok(rate("trivial tasks", took))
}

/// Tasks that compute for exponential times with a mean of 1 ms.
fn uneven(world: &Comm) -> Result<String> {
    let mut random = fastrand::Rng::with_seed(1);
    let length = |_| Duration::from_secs_f64(-(1.0 - random.f64()).ln() / 1e3);
    let tasks: Vec<Duration> = (0..250 * world.size()).map(length).collect();
    let took = seconds(world, || {
        Farm::new(world).for_each(tasks.iter().copied(), |length| {
            let start = Instant::now();
            while start.elapsed() < length {}
            Ok(())
        })
    })?;
    let ideal = tasks.iter().sum::<Duration>().as_secs_f64() / world.size() as f64;
    Ok(format!("uneven tasks: {:.1}% efficiency", 100.0 * ideal / took))
}

struct Successor;

impl Actor for Successor {
    type Message = u64;
    type Reply = u64;

    async fn handle(&mut self, n: u64, _: &Context<Self>) -> Fallible<u64> {
        Ok(n + 1)
    }
}

fn ask(world: &Comm) -> Result<String> {
    let server = world.size() - 1;
    let raw = || {
        let mut n = 0_u64;
        for _ in 0..ROUND_TRIPS {
            if world.rank() == 0 {
                world.send_eager(&n, server, 0)?;
            }
            if world.rank() == server {
                world.recv(&mut n, 0, 0)?;
                world.send_eager(&(n + 1), 0, 0)?;
            }
            if world.rank() == 0 {
                world.recv(&mut n, server, 0)?;
            }
        }
        Ok(())
    };
    let asked = || {
        Actors::new(world).run(async |actors| {
            if actors.rank() == server {
                actors.register("successor", actors.spawn(Successor))?;
            }
            if actors.rank() == 0 {
                let successor = actors.find::<Successor>("successor").await?;
                for n in 0..ROUND_TRIPS {
                    assert_eq!(actors.ask(successor, n).await?, n + 1);
                }
            }
            Ok(())
        })
    };
    // They take turns, since the time of a round trip changes whenever the ranks change cores.
    let turn = |_| Ok([time(world, raw)?, time(world, asked)?]);
    let mut turns = (0..51).map(turn).collect::<Result<Vec<_>>>()?;
    turns.sort_by(|left, right| (left[1] / left[0]).total_cmp(&(right[1] / right[0])));
    let [raw, asked] = turns[25].map(|time| time * 1e9 / ROUND_TRIPS as f64);
    Ok(format!("ask: {asked:.0} ns, {:.2} times a raw round trip of {raw:.0} ns", asked / raw))
}

fn streams(world: &Comm) -> Result<String> {
    const NUMBERS: Topic<u64> = Topic::new("numbers");
    let piped = seconds(world, || {
        let numbers = Pipeline::new(world, 0..ITEMS).map(|n| n + 1).collect()?;
        assert!(numbers.is_none_or(|numbers| numbers.into_iter().eq(1..=ITEMS)));
        Ok(())
    })?;
    let published = seconds(world, || {
        let (mut topics, mut total) = (Topics::new(world), 0);
        let subscribes = world.rank() == world.size() - 1;
        if subscribes {
            topics = topics.subscribe(NUMBERS, |_, n| {
                total += n;
                Ok(())
            });
        }
        let mut numbers = 0..if world.rank() == 0 { ITEMS } else { 0 };
        topics.run(|topics| Ok(numbers.try_for_each(|n| topics.publish(NUMBERS, &n))?))?;
        assert!(!subscribes || total == TOTAL);
        Ok(())
    })?;
    Ok(rate("pipeline items", piped) + "\n" + &rate("published messages", published))
}

fn main() -> Result<()> {
    let world = pcdp::init()?;
    let mut cases: Vec<String> = std::env::args().skip(1).collect();
    if cases.is_empty() {
        cases = ["farm", "uneven", "ask", "streams"].map(String::from).into();
    }
    for case in cases {
        let figure = match case.as_str() {
            "farm" => farm(&world)?,
            "uneven" => uneven(&world)?,
            "ask" => ask(&world)?,
            "streams" => streams(&world)?,
            _ => return Err(Error::other(format!("there is no case {case:?}"))),
        };
        if world.rank() == 0 {
            println!("{figure}");
        }
    }
    Ok(())
}
