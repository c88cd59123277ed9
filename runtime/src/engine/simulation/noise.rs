//! Damaged streams, through the socket's reader into an engine that has operations under way.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::io::Read;

use pcdp_protocol::Settings;
use pcdp_test_support::fuzz::{self, Watchful};

use crate::call::{Call, ElementType};
use crate::engine::{Address, Engine, Key, Landing, Purpose, SendMode, Stamp};
use crate::frame::{Header, Peer, Sink};
use crate::memory::{Readable, Writable};
use crate::transport::socket::wire::{Inbox, Prefix, SCRATCH_BYTES};

#[global_allocator]
static ALLOCATOR: Watchful = Watchful;

static PAYLOAD: [u8; 5000] = [7; 5000];
const LENGTHS: [usize; 6] = [0, 8, 100, 5000, 200, 64];

/// Frames as a socket carries them.
#[derive(Default)]
struct Stream(Vec<u8>);

impl Sink for Stream {
    fn put(&mut self, _: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        let payload = &payload[..payload.len().min(4480)];
        self.0.extend(Prefix::new(header, payload).before(payload).concat());
        Some(payload.len())
    }
}

/// Rank `me` of two, with sends and receives of every kind started, and one message not expected.
fn busy_engine(me: u32, buffer_bytes: usize, room: &mut [u8], out: &mut Stream) -> Engine {
    let settings = Settings { buffer_bytes, ..Settings::on_one_host(2) };
    let (mut engine, stamp) = (Engine::new(Peer(me), &settings), Stamp::default());
    let label = engine.labels.id(&Call::here("noise"), ElementType::of::<u8>(), &Purpose::NONE);
    for (tag, length) in (0..).zip(LENGTHS) {
        let mode = if tag == 2 { SendMode::Synchronous } else { SendMode::Standard };
        let address = Address { label, context: 0, to: Peer(1 - me), tag, stamp };
        // SAFETY: it is static.
        engine.send(out, address, mode, unsafe { Readable::new(&PAYLOAD[..length]) });
    }
    for (tag, room) in (0..4).zip(room.chunks_mut(PAYLOAD.len())) {
        // SAFETY: callers keep `room` for longer than the engine, and leave it alone.
        let landing = Landing::Buffer(unsafe { Writable::new(room) }, 1);
        engine.receive(label, Key::new(0, None, Some(tag)), stamp, landing);
    }
    engine.receive(
        label,
        Key::new(0, None, Some(4)),
        stamp,
        Landing::Allocate(Layout::new::<u8>()),
    );
    engine
}

fn feed(engine: &mut Engine, mut bytes: &[u8], scratch: &mut [u8], out: &mut Stream) {
    let (mut inbox, from) = (Inbox::default(), Peer(1 - engine.me.0));
    let mut random = fastrand::Rng::with_seed(bytes.len() as u64);
    while !bytes.is_empty() {
        let read =
            |room: &mut [u8], _: &mut [u8]| (&mut bytes).take(random.u64(1..1000)).read(room);
        assert!(inbox.fill(from, scratch, engine, read).unwrap() > 0);
        while engine.flush(out) {}
    }
}

#[test]
fn no_stream_of_bytes_makes_the_engine_panic_or_hoard() {
    let (mut scratch, mut room) = (vec![0; SCRATCH_BYTES], vec![0; 4 * PAYLOAD.len()]);
    for buffer_bytes in [4096, 1 << 20] {
        // All that rank 1 says to rank 0 in a real exchange.
        let (mut streams, mut other_room) = (<[Stream; 2]>::default(), room.clone());
        let mut engines = [
            busy_engine(0, buffer_bytes, &mut room, &mut streams[0]),
            busy_engine(1, buffer_bytes, &mut other_room, &mut streams[1]),
        ];
        let mut heard = [0; 2];
        for me in [0, 1].repeat(3) {
            let news = streams[1 - me].0[heard[me]..].to_vec();
            heard[me] += news.len();
            feed(&mut engines[me], &news, &mut scratch, &mut streams[me]);
        }
        assert!(!engines[0].is_busy());
        drop(engines);

        // A receive of any size is the one thing that takes a peer's word, and it may fail.
        fuzz::refusing_more_than(1 << 20, &[&streams[1].0], |bytes| {
            let out = &mut Stream::default();
            let mut engine = busy_engine(0, buffer_bytes, &mut room, out);
            feed(&mut engine, bytes, &mut scratch, out);
            let ended = !engine.is_busy();
            let _ = (engine.unmatched(), engine.leaked(), engine.mail(), engine.traffic());
            while let Some(arrival) = engine.unexpected.unqueue(&Key::new(0, None, None)) {
                assert_ne!(engine.envelope_of(arrival).1, 0);
                engine.receive_arrival(Default::default(), arrival, Landing::Discard);
            }
            ended
        });
    }
}
