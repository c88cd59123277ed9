//! MapReduce against plain maps, with room in memory and without.

use std::collections::BTreeMap;
use std::fs;

use pcdp::{Comm, Result};
use pcdp_patterns::{Dataset, MapReduce, Value};

use crate::{at_every_size, deadlock, failure};

/// So little that blocks spill, tables are cut into buckets, and shuffles take many rounds.
const CRAMPED: usize = 8 << 10;

/// Seeded pairs, of which one key has a tenth.
fn pairs(seed: u64, count: u32) -> Vec<(String, u32)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let key = |n| (if n % 10 == 0 { 0 } else { random.u32(..count / 2) }.to_string(), n);
    (0..count).map(key).collect()
}

fn share<T: Value + Clone + 'static>(
    job: &MapReduce,
    world: &Comm,
    all: &[T],
) -> Result<Dataset<T>> {
    let edge = |rank| all.len() * rank / world.size();
    job.dataset(all[edge(world.rank())..edge(world.rank() + 1)].iter().cloned())
}

#[track_caller]
fn holds<T: Value + Ord + 'static>(
    dataset: &Dataset<T>,
    expected: impl IntoIterator<Item = T>,
) -> Result<()> {
    if let Some(mut records) = dataset.collect()? {
        let mut expected = Vec::from_iter(expected);
        records.sort();
        expected.sort();
        assert_eq!(records, expected);
    }
    Ok(())
}

#[test]
fn reduce_group_and_join_agree_with_plain_maps() {
    let (left, right) = (pairs(1, 2000), pairs(2, 300));
    let mut groups = BTreeMap::<String, Vec<u32>>::new();
    left.iter().for_each(|(key, n)| groups.entry(key.clone()).or_default().push(*n));
    let matches = |(key, m): &(String, u32)| {
        Vec::from_iter(groups.get(key).into_iter().flatten().map(|&n| (key.clone(), (n, *m))))
    };
    at_every_size(|world| {
        for job in [MapReduce::new(world), MapReduce::new(world).memory(CRAMPED)] {
            let (lefts, rights) = (share(&job, world, &left)?, share(&job, world, &right)?);
            let sums = lefts.reduce_by_key(|sum, n| *sum += n)?;
            holds(&sums, groups.iter().map(|(key, all)| (key.clone(), all.iter().sum())))?;
            let grouped = lefts.group_by_key()?;
            holds(&grouped, groups.clone())?;
            holds(&lefts.join(&rights)?, right.iter().flat_map(matches))?;

            // Appending does not commute, so this shows the order too.
            let lists = lefts.map_reduce(|(key, n), out| out.emit(key, vec![*n]), Vec::extend)?;
            let both = lists.filter(|_| true)?.join(&grouped.map_values(Vec::clone)?)?;
            holds(
                &both,
                groups.iter().map(|(key, all)| (key.clone(), (all.clone(), all.clone()))),
            )?;
        }
        Ok(())
    });
}

#[test]
fn a_join_needs_both_datasets_on_the_same_ranks_in_the_same_order() {
    let job = pcdp::testing::run(3, |world| {
        let on = |comm: &Comm| MapReduce::new(comm).dataset([(world.rank(), ())]);
        assert_eq!(on(&world)?.join(&on(&world.dup()?)?)?.count()?, 3);
        let reversed = world.split(Some(0), -(world.rank() as i64))?.expect("it has a colour");
        let failure = failure(&world, on(&world)?.join(&on(&reversed)?))?;
        assert!(failure.call == "join" && failure.cause.contains("same ranks"), "{failure}");
        Ok(())
    });
    job.unwrap();
}

#[test]
fn empty_input_gives_an_empty_result() {
    let empty = tempfile::NamedTempFile::new().unwrap();
    at_every_size(|world| {
        for files in [&[][..], &[empty.path()]] {
            let lines = MapReduce::new(world).lines(files)?;
            let counts = lines.map_reduce(|line, out| out.emit(&**line, 1), |n, m| *n += m)?;
            assert_eq!(counts.join(&counts.group_by_key()?)?.count()?, 0);
            assert_eq!(counts.collect()?, (world.rank() == 0).then(Vec::new));
        }
        Ok(())
    });
}

#[test]
fn every_line_is_read_once_and_in_order_however_it_was_saved() {
    let directory = tempfile::tempdir().unwrap();
    let long = "long ".repeat(20);
    let texts = ["a\n\nbé\n", "\u{feff}c\r\n\r\nd", "", "\u{feff}", &format!("{long}\ne\n"), "\n"];
    let files = Vec::from_iter((0..texts.len()).map(|n| directory.path().join(n.to_string())));
    files.iter().zip(texts).for_each(|(file, text)| fs::write(file, text).unwrap());
    let expected = [(0, 1, "a"), (0, 2, ""), (0, 3, "bé"), (1, 1, "c"), (1, 2, ""), (1, 3, "d")];
    let expected = [&expected[..], &[(4, 1, &long), (4, 2, "e"), (5, 1, "")]].concat();

    // With two files and 17 ranks, a share starts at every byte.
    for (size, files) in [(1, &files[..]), (2, &files), (5, &files), (17, &files[..2])] {
        let lines =
            pcdp::testing::run(size, |world| MapReduce::new(&world).lines(files)?.collect());
        let lines = lines.unwrap().remove(0).unwrap();
        let counted_alone = pcdp::testing::run(size, |world| {
            MapReduce::new(&world).lines(files)?.map(|line| line.number())?.collect()
        });
        assert_eq!(counted_alone.unwrap()[0], Some(lines.iter().map(|it| it.number()).collect()));
        let found = lines.iter().map(|line| (line.path(), line.number(), &**line));
        let expected =
            expected.iter().filter_map(|&(n, at, text)| Some((&**files.get(n)?, at, text)));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "on {size} ranks");
    }
}

#[test]
fn an_input_that_cannot_be_read_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let [missing, pipe, latin] = ["missing", "pipe", "latin"].map(|it| directory.path().join(it));
    nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
    fs::write(&latin, b"one\ntwo\ncaf\xe9\n").unwrap();
    at_every_size(|world| {
        let job = MapReduce::new(world);
        for (file, why) in
            [(&*missing, "No such"), (&pipe, "no length"), (directory.path(), "directory")]
        {
            let failure = failure(world, job.lines([&latin, file]))?;
            assert!(failure.item == file.to_str().unwrap() && failure.cause.contains(why));
        }
        let failure = failure(world, job.lines([&latin])?.count())?;
        assert_eq!((&*failure.call, failure.item), ("count", format!("{}:3", latin.display())));
        assert_eq!(failure.cause, "this is not UTF-8 text");
        Ok(())
    });
}

#[test]
fn a_failed_closure_names_the_line_or_the_record_and_the_rank() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "1\n".repeat(99) + "x\n").unwrap();
    at_every_size(|world| {
        let job = MapReduce::new(world);
        let parsed = job.lines([&file])?.try_map(|line| Ok(line.parse::<u8>()?));
        let failed = failure(world, parsed)?;
        assert_eq!(failed.item, format!("{}:100", file.path().display()));
        assert_eq!(failed.rank, world.size() - 1);

        let numbers = share(&job, world, &[(1, 2), (3, 4), (1, 5)])?;
        let failed = failure(world, numbers.map(|&(n, _)| assert!(n != 3, "three")))?;
        assert_eq!((&*failed.item, &*failed.cause), ("record (3, 4)", "panicked: three"));
        let failed = failure(world, numbers.reduce_by_key(|_, _| panic!("twice")))?;
        assert!(["key 1", "record (1, 5)"].contains(&&*failed.item), "{failed}");
        assert_eq!(failed.call, "reduce_by_key");
        Ok(())
    });
}

#[test]
fn the_disk_is_used_only_past_the_budget_and_nothing_is_left_on_it() {
    let directory = tempfile::tempdir().unwrap();
    let missing = directory.path().join("missing");
    at_every_size(|world| {
        let job = MapReduce::new(world).memory(CRAMPED).spill_to(&missing);
        // Each gives its memory back.
        for _ in 0..20 {
            assert_eq!(job.dataset(0..200_u64)?.count()?, 200 * world.size() as u64);
        }
        assert_eq!(failure(world, job.dataset(0..1000_u64))?.item, missing.to_str().unwrap());
        if world.size() > 1 {
            let gathered = job.dataset(0..200_u64)?.collect();
            assert_eq!(failure(world, gathered)?.item, missing.to_str().unwrap());
        }
        let spilled = job.spill_to(directory.path()).dataset(0..1000_u64)?;
        world.barrier()?;
        assert_eq!(fs::read_dir(&directory)?.count(), 0);
        assert_eq!(spilled.flat_map(|&n| [n, n])?.count()?, 2000 * world.size() as u64);
        Ok(())
    });
}

#[test]
fn a_deadlock_names_the_users_line() {
    let line = line!() + 5;
    let report = deadlock(2, |world| {
        let pairs = MapReduce::new(world).dataset([(1, 2)])?;
        match world.rank() {
            0 => world.recv(&mut 0_u8, 1, 0).map(drop),
            _ => pairs.group_by_key().map(drop),
        }
    });
    assert!(report.contains(&format!("mapreduce.rs:{line}")), "{report}");
}
