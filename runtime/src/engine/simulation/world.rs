//! A random program on a few engines, each of whose steps is checked against the model.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::collections::VecDeque;

use fastrand::Rng;
use pcdp_protocol::Settings;

use super::Network;
use super::gapped::Gapped;
use super::model::{Letter, Model, Wish};
use crate::call::{Call, ElementType};
use crate::engine::label::LabelId;
use crate::engine::{
    Address, EAGER_BYTES, Engine, Key, Landing, OpId, Purpose, SendMode, Stamp, Wanted,
};
use crate::error::Error;
use crate::frame::Peer;
use crate::memory::{Readable, SpreadLoan, Storage, Writable};

struct Sent {
    letter: Letter,
    bytes: usize,
    mode: SendMode,
    matched: bool,
}

/// An operation that the program holds.
struct Request {
    rank: usize,
    id: OpId,
    /// `None` for a receive that allocates, and for memory with gaps.
    buffer: Option<Storage>,
    gapped: Option<Box<Gapped>>,
    is_send: bool,
    /// Its number among the sends, or among the receives.
    number: usize,
}

pub struct World {
    random: Rng,
    settings: Settings,
    network: Network,
    engines: Vec<Engine>,
    models: Vec<Model>,
    /// By sender, then by receiver: the messages that have not begun to arrive.
    on_the_way: Vec<Vec<VecDeque<Letter>>>,
    sends: Vec<Sent>,
    /// For each receive, the message that the model gave it.
    receives: Vec<Option<usize>>,
    requests: Vec<Request>,
    /// Kept, so that a use after its loan is a panic.
    #[expect(clippy::vec_box, reason = "they must stay in place")]
    taken_back: Vec<Box<Gapped>>,
}

fn contents(number: usize, bytes: usize) -> Vec<u8> {
    let period: [u8; 67] = std::array::from_fn(|at| (number >> (at % 3 * 8)) as u8 ^ at as u8);
    let mut contents = period.repeat(bytes.div_ceil(period.len()));
    contents.truncate(bytes);
    contents
}

fn key(wish: &Wish) -> Key {
    Key::new(wish.context, wish.source.map(|source| Peer(source as u32)), wish.tag)
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let size = random.usize(1..=4);
        let (buffered, buffer_bytes) = (random.u8(..5) > 0, 1 << random.u32(..28));
        let hosts = (0..size).map(|_| random.u32(..2)).collect();
        let settings = Settings { buffered, buffer_bytes, hosts, ..Settings::on_one_host(size) };
        Self {
            network: Network::new(size, random.fork()),
            engines: (0..size as u32).map(|me| Engine::new(Peer(me), &settings)).collect(),
            models: (0..size).map(|_| Model::default()).collect(),
            on_the_way: vec![vec![VecDeque::new(); size]; size],
            sends: Vec::new(),
            receives: Vec::new(),
            requests: Vec::new(),
            taken_back: Vec::new(),
            settings,
            random,
        }
    }

    /// Makes so many sends and receives, among other steps, and then winds up.
    pub fn run(mut self, operations: usize) {
        // The shares change now and then, so that each kind of queue gets its turn to grow deep.
        let mut shares = [1; 8];
        while self.sends.len() + self.receives.len() < operations {
            if self.random.u8(..100) == 0 {
                shares = [30, 30, 150, 60, 5, 30, 3, 2].map(|most| self.random.usize(1..=most));
            }
            let (rank, other) = (self.rank(), self.rank());
            let mut draw = self.random.usize(..shares.iter().sum::<usize>());
            let falls_in =
                |&share: &usize| draw.checked_sub(share).map(|rest| draw = rest).is_none();
            match shares.iter().position(falls_in).unwrap() {
                0 => self.send(rank, other),
                1 => {
                    let wish = self.wish();
                    if !self.receive_directly(rank, wish) {
                        self.receive(rank, wish);
                    }
                }
                2 => _ = self.deliver(other, rank),
                3 => _ = self.engines[rank].flush(&mut self.network.outlet(rank)),
                4 => self.probe(rank),
                5 => self.collect(),
                6 => self.let_go(),
                _ if self.random.u8(..4) == 0 => self.settle(),
                _ => self.engines[rank].detach_queued(),
            }
        }
        self.wind_up();
    }

    fn rank(&mut self) -> usize {
        self.random.usize(..self.engines.len())
    }

    fn length(&mut self) -> usize {
        match self.random.u8(..100) {
            0 => EAGER_BYTES - 1 + self.random.usize(..3),
            1..10 => 0,
            _ => self.random.usize(..4096) >> self.random.u32(..8),
        }
    }

    fn wish(&mut self) -> Wish {
        let (source, tag) = (self.rank(), self.random.u32(..4));
        let [source_counts, tag_counts] = [(); 2].map(|()| self.random.u8(..4) > 0);
        let (source, tag) = (source_counts.then_some(source), tag_counts.then_some(tag));
        Wish { context: 2 * self.random.u64(..2), source, tag }
    }

    /// One of several, so that new labels have to be announced in the middle of the traffic.
    fn label(&mut self, rank: usize) -> LabelId {
        let call = Call::here(&"a simulated call"[self.random.usize(..16)..]);
        self.engines[rank].labels.id(&call, ElementType::of::<u8>(), &Purpose::NONE)
    }

    fn send(&mut self, rank: usize, to: usize) {
        let (number, context) = (self.sends.len(), 2 * self.random.u64(..2));
        let letter = Letter { number, context, source: rank, tag: self.random.u32(..4) };
        let modes = [SendMode::Synchronous, SendMode::Buffered, SendMode::Standard];
        let (mode, bytes) = (modes[self.random.usize(..5).min(2)], self.length());
        self.sends.push(Sent { letter, bytes, mode, matched: false });
        self.on_the_way[rank][to].push_back(letter);

        let (label, data) = (self.label(rank), contents(number, bytes));
        let (to, stamp) = (Peer(to as u32), Stamp::default());
        let address = Address { label, context, to, tag: letter.tag, stamp };
        let (engine, outlet) = (&mut self.engines[rank], &mut self.network.outlet(rank));
        let (mut buffer, mut gapped) = (None, None);
        // SAFETY: the request keeps the buffer until the operation is done or recalled.
        let started = unsafe {
            if self.random.u8(..4) == 0 {
                let loan = SpreadLoan::new(&**gapped.insert(Gapped::new(data)));
                Some(engine.send_spread(outlet, address, mode, loan))
            } else {
                let loan = Readable::new(buffer.insert(Storage::from(data)).bytes());
                engine.send(outlet, address, mode, loan)
            }
        };
        match started {
            None => self.check_may_be_done(number),
            Some(id) => {
                assert!(mode != SendMode::Buffered || self.engines[rank].operations[id].done);
                self.requests.push(Request { rank, id, buffer, gapped, is_send: true, number });
            }
        }
    }

    fn check_may_be_done(&self, send: usize) {
        let Sent { mode, matched, .. } = self.sends[send];
        let buffered = mode == SendMode::Standard && self.settings.buffered;
        assert!(matched || buffered || mode == SendMode::Buffered, "done before its receive");
    }

    fn receive(&mut self, rank: usize, wish: Wish) {
        let (number, label) = (self.receives.len(), self.label(rank));
        let room = [EAGER_BYTES + 1, self.length(), 4096][self.random.usize(..8).min(2)];
        let mut buffer = self.random.bool().then(|| Storage::from(vec![0_u8; room]));
        let gapped = (buffer.is_none() && self.random.bool()).then(|| Gapped::new(vec![0; room]));
        let landing = match (&mut buffer, &gapped) {
            // SAFETY: as in `send`.
            (Some(buffer), _) => Landing::Buffer(unsafe { Writable::new(buffer.bytes_mut()) }, 1),
            // SAFETY: as in `send`.
            (_, Some(gapped)) => Landing::Spread(unsafe { SpreadLoan::new(&**gapped) }),
            _ => Landing::Allocate(Layout::new::<u8>()),
        };
        let engine = &mut self.engines[rank];
        let set_aside = self.random.u8(..8) == 0;
        let id = match set_aside.then(|| engine.unexpected.unqueue(&key(&wish))).flatten() {
            Some(arrival) => engine.receive_arrival(label, arrival, landing),
            None => engine.receive(label, key(&wish), Stamp::default(), landing),
        };
        self.requests.push(Request { rank, id, buffer, gapped, is_send: false, number });
        self.receives.push(None);
        match self.models[rank].take(&wish) {
            Some(letter) => self.pair(number, letter),
            None => self.models[rank].posted.push((wish, number)),
        }
    }

    /// False if the receive has to be started.
    fn receive_directly(&mut self, rank: usize, wish: Wish) -> bool {
        let Some(from) = wish.source.filter(|_| self.engines[rank].is_at_rest()) else {
            return false;
        };
        let (label, room, stamp) = (self.label(rank), self.length(), Stamp::default());
        let wanted = Wanted { label, key: key(&wish), stamp, room, item: 1 };
        let mut expectation = self.engines[rank].expect(&wanted, Peer(from as u32));
        let mut got = Vec::new();
        let taken = self.network.offer(from, rank, |header, payload| {
            got = payload.into();
            expectation.takes(header, payload)
        });
        if taken {
            let letter = self.on_the_way[from][rank].pop_front().expect("a message from nowhere");
            assert_eq!(self.models[rank].arrive(letter), None);
            assert_eq!(self.models[rank].take(&wish), Some(letter));
            assert!(
                got.len() <= room
                    && got == contents(letter.number, self.sends[letter.number].bytes)
            );
            self.sends[letter.number].matched = true;
        }
        taken
    }

    fn pair(&mut self, receive: usize, letter: Letter) {
        (self.receives[receive], self.sends[letter.number].matched) = (Some(letter.number), true);
    }

    fn deliver(&mut self, from: usize, to: usize) -> bool {
        let (engine, peer) = (&mut self.engines[to], Peer(from as u32));
        let before = engine.links.to(peer).messages_arrived;
        let moved = self.network.deliver(from, to, engine);
        if engine.links.to(peer).messages_arrived > before {
            let letter = self.on_the_way[from][to].pop_front().expect("a message from nowhere");
            if let Some(receive) = self.models[to].arrive(letter) {
                self.pair(receive, letter);
            }
        }
        moved
    }

    fn envelope(&self, send: usize) -> (usize, u32, usize) {
        let Sent { letter, bytes, .. } = self.sends[send];
        (letter.source, letter.tag, bytes)
    }

    fn probe(&mut self, rank: usize) {
        let (wish, engine) = (self.wish(), &mut self.engines[rank]);
        let found = engine.unexpected.peek(&key(&wish)).map(|it| engine.envelope_of(it).0);
        let expected = self.models[rank].probe(&wish).map(|letter| self.envelope(letter.number));
        assert_eq!(found.map(|it| (it.peer.index(), it.tag, it.bytes)), expected);
    }

    /// Checks the requests that are done, and lets go of them.
    fn collect(&mut self) {
        let engines = &self.engines;
        let done = self.requests.extract_if(.., |it| engines[it.rank].operations[it.id].done);
        for Request { rank, id, buffer, gapped, is_send, number } in done.collect::<Vec<_>>() {
            let mut buffer = buffer.or(self.take_back(gapped));
            let allocated = self.engines[rank].take_storage(id);
            let outcome = self.engines[rank].operations.take(id).map_err(|error| *error);
            if is_send {
                outcome.unwrap();
                self.check_may_be_done(number);
                // Shows if the engine reads it again.
                buffer.iter_mut().for_each(|buffer| buffer.bytes_mut().fill(0));
                continue;
            }
            let send = self.receives[number].expect("done without a message");
            let (buffer, bytes) = (buffer.or(allocated).unwrap(), self.sends[send].bytes);
            if bytes > buffer.bytes().len() {
                assert!(matches!(outcome, Err(Error::Truncated(_))));
            } else {
                let got = outcome.unwrap();
                assert_eq!((got.peer.index(), got.tag, got.bytes), self.envelope(send));
                assert!(buffer.bytes()[..bytes] == contents(send, bytes), "other bytes came");
            }
        }
    }

    fn take_back(&mut self, gapped: Option<Box<Gapped>>) -> Option<Storage> {
        let bytes = gapped.as_ref()?.take_back();
        self.taken_back.extend(gapped);
        Some(bytes.into())
    }

    /// Cancels a request or drops it, whatever its state.
    fn let_go(&mut self) {
        let Some(at) = self.random.choice(0..self.requests.len()) else { return };
        let Request { rank, id, buffer, gapped, is_send, number } = self.requests.swap_remove(at);
        let (engine, mut buffer) = (&mut self.engines[rank], buffer.unwrap_or_default());
        assert_eq!(engine.cancel(id), !is_send && self.models[rank].cancel(number));
        if gapped.is_none() && self.random.bool() {
            engine.recall_with(id, buffer);
        } else {
            engine.recall(id);
            buffer.bytes_mut().fill(0);
        }
        self.take_back(gapped);
    }

    /// Lets all frames through. Whatever has matched must then be done, whatever else is waiting.
    fn settle(&mut self) {
        let size = self.engines.len();
        while (0..size * size).fold(false, |moved, pair| {
            let (from, to) = (pair / size, pair % size);
            moved
                | self.engines[from].flush(&mut self.network.outlet(from))
                | self.deliver(from, to)
        }) {}
        assert!(self.on_the_way.iter().flatten().all(VecDeque::is_empty), "a message is held back");
        self.collect();
        for &Request { is_send, number, .. } in &self.requests {
            let matched =
                if is_send { self.sends[number].matched } else { self.receives[number].is_some() };
            assert!(!matched, "an operation has matched, and is not done");
        }
        // Credit lets the senders overshoot the total by a quarter.
        let most = self.settings.buffer_bytes / 4 * 5 + 4;
        assert!(self.engines.iter().all(|engine| engine.unexpected.payload_bytes() <= most));
    }

    /// Receives every message and drops every receive. Nothing may be left, not even credit.
    fn wind_up(&mut self) {
        self.settle();
        for rank in 0..self.engines.len() {
            while let Some(&Letter { context, .. }) = self.models[rank].waiting.first() {
                self.receive(rank, Wish { context, source: None, tag: None });
            }
        }
        self.settle();
        while !self.requests.is_empty() {
            self.let_go();
        }
        assert!(self.sends.iter().all(|send| send.matched));
        for engine in &self.engines {
            assert!(!engine.is_busy() && engine.posted.is_empty());
            assert_eq!((engine.operations.iter().count(), engine.unreceived()), (0, 0));
            assert_eq!(engine.links.budget.room_to_queue as usize, self.settings.buffer_bytes / 8);
            for (peer, link) in engine.links.iter() {
                let Some(back) = self.engines[peer.index()].links.get(engine.me) else { continue };
                assert_eq!(link.credit + back.owed, back.window);
                assert_eq!((link.frames_sent, link.routes.len()), (back.frames_handled, 0));
            }
        }
    }
}
