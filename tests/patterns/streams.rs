//! Pipelines, and publish and subscribe.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use pcdp::Sum;
use pcdp_patterns::{Pipeline, Topic, Topics};
use pcdp_test_support::Job;

use crate::{at_every_size, deadlock, failure};

const NUMBERS: Topic<u64> = Topic::new("numbers");
const TEXTS: Topic<String> = Topic::new("texts");
/// Of these, 27 fill a link's window.
const BULKY: usize = 10_000;
const WINDOW: u64 = 27;

#[test]
fn items_pass_through_the_stages_in_order() {
    at_every_size(|world| {
        for count in [0, 1, 5000_u64] {
            let mut sum = 0;
            let running_sum = |n| {
                sum += n;
                sum.to_string()
            };
            let stages = Pipeline::new(world, 0..count).filter(|n| n % 3 == 0).flat_map(|n| [n, 1]);
            let sums = stages.map(running_sum).collect()?;
            assert_eq!(world.allreduce_value(u8::from(sums.is_some()), Sum)?, 1);

            let items = (0..count).filter(|n| n % 3 == 0).flat_map(|n| [n, 1]);
            let expected = items.scan(0, |sum, n| Some(std::mem::replace(sum, *sum + n) + n));
            assert!(sums.is_none_or(|it| it.into_iter().eq(expected.map(|n| n.to_string()))));
        }
        Ok(())
    });
}

#[test]
fn a_slow_stage_holds_the_source_back() {
    let (made, used) = (AtomicU64::new(0), AtomicU64::new(0));
    let job = pcdp::testing::run(3, |world| {
        let source = (0..300).map(|_| (made.fetch_add(1, SeqCst), "x".repeat(BULKY)));
        Pipeline::new(&world, source).map(|item| item).for_each(|(n, _)| {
            std::thread::sleep(Duration::from_micros(100));
            assert_eq!(used.fetch_add(1, SeqCst), n);
            assert!(made.load(SeqCst) - n <= 2 * WINDOW);
            Ok(())
        })
    });
    job.unwrap();
    assert_eq!(used.into_inner(), 300);
}

#[test]
fn an_item_goes_on_without_waiting_for_the_next() {
    let job = pcdp::testing::run(2, |world| {
        let source =
            (0..20_u8).inspect(|&n| assert!(n == 0 || world.recv(&mut 0_u8, 1, 0).is_ok()));
        Pipeline::new(&world, source).for_each(|n| Ok(world.send(&n, (n < 19).then_some(0), 0)?))
    });
    job.unwrap();
}

#[test]
fn a_burst_of_items_crosses_a_socket_while_its_source_is_away() {
    let directory = tempfile::tempdir().unwrap();
    let signal = directory.path().join("signal");
    nix::unistd::mkfifo(&signal, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let outcome = Job::new(2).transport("tcp").env("SIGNAL", &signal).run(|| {
        let (world, signal) = (pcdp::init()?, std::env::var("SIGNAL")?);
        // The source ends only once the last item has arrived, and does not call meanwhile.
        let end = std::iter::from_fn(|| std::fs::read(&signal).map(|_| None).unwrap());
        Ok(Pipeline::new(&world, (0..100_u8).chain(end)).for_each(|n| match n {
            99 => Ok(std::fs::write(&signal, "")?),
            _ => Ok(()),
        })?)
    });
    outcome.success();
}

#[test]
fn a_failed_stage_stops_an_endless_source_and_is_named() {
    at_every_size(|world| {
        let line = line!() + 2;
        let stages = Pipeline::new(world, 0_u64..).map(|n| n + 1);
        let stages = stages.try_map(|n| Ok(u8::try_from(n)?));
        let failed = failure(world, stages.for_each(|_| Ok(())))?;
        assert_eq!((&*failed.call, &*failed.item), ("try_map", "item 255"));
        assert!(failed.place.ends_with(&format!("streams.rs:{line}")));

        let source = (0..).inspect(|&n: &u8| assert!(n < 9, "dry"));
        let failed = failure(world, Pipeline::new(world, source).map(|n| n).collect())?;
        assert_eq!((failed.rank, &*failed.item, &*failed.cause), (0, "item 9", "panicked: dry"));
        Ok(())
    });
}

#[test]
fn ranks_that_all_publish_to_each_other_get_everything_in_order() {
    at_every_size(|world| {
        let (mut next, mut texts) = (vec![0; world.size()], Vec::new());
        let mut topics = Topics::new(world).subscribe(NUMBERS, |from, n| {
            assert_eq!(std::mem::replace(&mut next[from], n + 1), n);
            Ok(())
        });
        if world.rank() % 2 == 1 {
            topics = topics.subscribe(TEXTS, |from, text| {
                texts.push((from, text));
                Ok(())
            });
        }
        topics.run(|topics| {
            topics.publish(Topic::new("unheard"), &())?;
            (0..1500).try_for_each(|n| topics.publish(NUMBERS, &n))?;
            Ok(topics.publish(TEXTS, &world.rank().to_string())?)
        })?;
        assert_eq!(next, vec![1500; world.size()]);
        texts.sort();
        let heard = (0..world.size() * (world.rank() % 2)).map(|rank| (rank, rank.to_string()));
        assert_eq!(texts, Vec::from_iter(heard));
        Ok(())
    });
}

#[test]
fn a_slow_subscriber_loses_nothing_and_holds_the_publisher_back() {
    let published = AtomicU64::new(0);
    let counts = pcdp::testing::run(3, |world| {
        let mut count = 0;
        let topics = Topics::new(&world).subscribe(TEXTS, |_, _| {
            std::thread::sleep(Duration::from_micros(100) * u32::from(world.rank() == 2));
            count += 1;
            assert!(published.load(SeqCst) <= count + WINDOW);
            Ok(())
        });
        topics.run(|topics| {
            while world.rank() == 0 && published.load(SeqCst) < 300 {
                topics.publish(TEXTS, &"x".repeat(BULKY))?;
                published.fetch_add(1, SeqCst);
            }
            Ok(())
        })?;
        Ok(count)
    });
    assert_eq!(counts.unwrap(), [300; 3]);
}

#[test]
fn a_failed_subscriber_stops_endless_publishers_and_is_named() {
    at_every_size(|world| {
        let last = world.size() - 1;
        let topics = Topics::new(world).subscribe(NUMBERS, |from, n| {
            assert!((world.rank(), from, n) != (last, 0, 40), "forty");
            Ok(())
        });
        let outcome = topics.run(|it| match world.rank() % 2 {
            0 => Ok((0..).try_for_each(|n| it.publish(NUMBERS, &n))?),
            _ => Ok(()),
        });
        let failure = failure(world, outcome)?;
        assert_eq!((failure.rank, &*failure.cause), (last, "panicked: forty"));
        assert!(failure.item.ends_with("of topic \"numbers\", from rank 0"));
        Ok(())
    });
}

#[test]
fn a_message_of_another_type_than_its_topics_is_refused() {
    at_every_size(|world| {
        let topics = Topics::new(world).subscribe(NUMBERS, |_, _| Ok(()));
        let outcome = topics.run(|it| Ok(it.publish(Topic::new("numbers"), &1.5_f64)?));
        assert!(failure(world, outcome)?.cause.ends_with("rank 0 expects u64, not f64"));
        Ok(())
    });
}

#[test]
fn a_deadlock_names_the_line_of_the_stage() {
    let line = line!() + 3;
    let report = deadlock(2, |world| {
        let source = (0..1_u8).inspect(|_| drop(world.recv(&mut 0_u8, 1, 0)));
        let stages = Pipeline::new(world, source).map(|n| n);
        stages.collect().map(drop)
    });
    assert!(report.contains(&format!("streams.rs:{line}")), "{report}");
}
