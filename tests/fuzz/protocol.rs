//! The launcher's protocol, from the bytes on the socket to the reports that it prints.

use std::time::{Duration, Instant};

use pcdp_protocol::codec::{self, Packets};
use pcdp_protocol::*;
use pcdp_test_support::fuzz::refusing_more_than;
use serde::Serialize;
use serde::de::DeserializeOwned;

const SIZE: usize = 3;
/// What serde reserves on the word of a collection's length.
const MOST_BYTES: usize = 1 << 20;

fn stream(messages: &[impl Serialize]) -> Vec<u8> {
    messages.iter().flat_map(|it| codec::packet(&codec::encode(it).unwrap()).unwrap()).collect()
}

fn read<T: DeserializeOwned>(stream: &[u8]) -> Option<Vec<T>> {
    let (mut packets, mut messages) = (Packets::default(), Vec::new());
    for chunk in stream.chunks(61) {
        packets.extend(chunk);
        while let Some(body) = packets.next_body().ok()? {
            messages.push(codec::decode(body).ok()?);
        }
    }
    Some(messages)
}

fn farewell() -> Farewell {
    let (comm, name, place) = (Communicator::default(), "call".to_owned(), "a.rs:1".to_owned());
    let wait = |operation, ranks: std::ops::Range<usize>| {
        let (comm, name, place) = (comm.clone(), name.clone(), place.clone());
        Wait { operation, ranks: ranks.into(), comm, name, place }
    };
    let (description, at) = ("barrier".into(), place.clone());
    let round =
        Collective { comm: comm.clone(), sequence: 1, signature: 2, description, place: at };
    let waits = vec![
        wait(Operation::Receive { source: Some(1), tag: Some(5) }, 1..2),
        wait(Operation::Receive { source: None, tag: None }, 0..SIZE),
        wait(Operation::Send { tag: 1, bytes: 8, reason: Unbuffered::BufferFull(9) }, 2..3),
        wait(Operation::Collective(round.clone()), 0..1),
    ];
    let message = Message {
        source: 1,
        comm,
        tag: 4,
        contents: "1 u8".into(),
        name: name.clone(),
        place: place.clone(),
        collective: None,
    };
    let call =
        BlockedCall { name, place, needs_any: false, background: false, waits: waits.clone() };
    let last = Snapshot {
        stuck: true,
        calls: vec![call],
        traffic: vec![Traffic { peer: 1, sent: 0, handled: 0 }],
        unmatched: vec![message.clone()],
        collectives: vec![round],
        ..Snapshot::default()
    };
    let mail = vec![Mail { peer: 1, sent: 2, arrived: 1, latest: vec![message] }];
    Farewell { last, unreceived: 1, mail, requests: waits, ..Farewell::default() }
}

/// Has every rank say `messages`, and answer as it last reported. Gives all that would be printed.
fn reports(messages: &[FromRank]) -> String {
    let mut monitor = Monitor::new(SIZE, None);
    for rank in 0..SIZE {
        monitor.hear(rank, FromRank::Join(rank));
        messages.iter().for_each(|message| monitor.hear(rank, message.clone()));
    }
    let (start, mut text) = (Instant::now(), monitor.table() + &monitor.audit().to_string());
    for second in 0..3 {
        match (monitor.poll(start + Duration::from_secs(second)), messages.last()) {
            (Step::Deadlock(deadlock), _) => text += &deadlock.to_string(),
            (Step::Send(queries), Some(FromRank::Blocked(snapshot))) => {
                for (rank, query) in queries {
                    let ToRank::Query(number) = query else { continue };
                    monitor.hear(rank, FromRank::Answer(number, snapshot.clone()));
                }
            }
            _ => {}
        }
    }
    text
}

#[test]
fn what_ranks_say() {
    let blocked = [FromRank::Blocked(farewell().last)];
    assert!(reports(&blocked).contains("deadlock"));
    let goodbye = [FromRank::Lookup(1), FromRank::Goodbye(farewell())];
    refusing_more_than(MOST_BYTES, &[&stream(&blocked), &stream(&goodbye)], |bytes| {
        let messages = read::<FromRank>(bytes).filter(|all| all.iter().all(|it| it.fits(SIZE)));
        messages.is_some_and(|messages| !reports(&messages).is_empty())
    });
}

#[test]
fn what_launchers_say() {
    let welcome = [Admission::Welcome { settings: Settings::on_one_host(SIZE), cores: 2 }];
    refusing_more_than(MOST_BYTES, &[&stream(&welcome)], |it| read::<Admission>(it).is_some());
    let address = Address { unix: Some("name".into()), tcp: vec!["[::1]:80".parse().unwrap()] };
    let orders = [ToRank::Address(1, address), ToRank::Decide(3, Pick::Source(1)), ToRank::Drain];
    refusing_more_than(MOST_BYTES, &[&stream(&orders)], |it| read::<ToRank>(it).is_some());
}
