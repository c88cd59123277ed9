//! Puts a rank together from what its bootstrap has found out. It does not know which that was.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use pcdp_protocol::{FromRank, Settings};

use super::helper::Helper;
use super::lock::Lock;
use super::manners::Manners;
use super::overseer::Switchboard;
use super::{Overseer, Rank, State, Threading};
use crate::engine::Engine;
use crate::frame::Peer;
use crate::heap::Heap;
use crate::os::fence::Fences;
use crate::os::mapping::{host_memory, new_memory};
use crate::transport::Transport;
use crate::transport::shm::Shm;
use crate::transport::socket::Sockets;

/// What a rank needs to know to start.
pub struct Start {
    /// Its number.
    pub me: Peer,
    /// The job's settings.
    pub settings: Settings,
    /// The memory that its host's ranks share; `None` if it is the only one there.
    pub memory: Option<OwnedFd>,
    /// The cores that those ranks have between them.
    pub cores: usize,
    /// Whom it reports to.
    pub overseer: Arc<dyn Overseer>,
    /// How it fences.
    pub fences: Fences,
    /// Which threads may call.
    pub threading: Threading,
}

impl Rank {
    /// Opens the rank's transports. The calling thread becomes the one that the lock favours.
    pub fn start(start: Start) -> io::Result<Arc<Self>> {
        let Start { me, settings, memory, cores, overseer, fences, threading } = start;
        let host = settings.hosts[me.index()];
        let all = (0..).map(Peer).zip(&settings.hosts);
        let on_host: Vec<Peer> = all.filter(|(_, at)| **at == host).map(|(peer, _)| peer).collect();
        let (ranks_on_host, place) = (on_host.len(), on_host.partition_point(|&peer| peer < me));
        let crowded = ranks_on_host > cores;
        let (memory, neighbours) = match memory {
            Some(memory) if settings.transport == pcdp_protocol::Transport::Auto => {
                (memory, on_host)
            }
            _ => (new_memory()?, vec![me]),
        };
        let needs_sockets = neighbours.len() < settings.hosts.len();
        let shm = Shm::open(memory.as_fd(), me, neighbours, fences, crowded)?;

        let limit = settings.shared_bytes.map_or_else(|| host_memory().map(|all| all / 2), Ok)?;
        let heap = Arc::new(Heap::new(memory, shm.bytes(), limit));
        let mut engine = Engine::new(me, &settings);
        engine.heap = Some(heap.clone());

        let (mut sockets, mut contacts) = (None, None);
        if needs_sockets {
            let switchboard = Switchboard { overseer: overseer.clone(), door: shm.door() };
            let (opened, book, address) = Sockets::open(me, &settings, Arc::new(switchboard))?;
            overseer.tell(FromRank::Listening(address));
            (sockets, contacts) = (Some(Box::new(opened)), Some(book));
        }
        crate::os::stream::prepare();
        let manners = Manners::new(place, ranks_on_host, cores, needs_sockets);
        // Ranks often start on one core, and their first calls would then take 0.1 ms longer.
        if overseer.is_process() && ranks_on_host > 1 && !crowded {
            manners.go_home();
        }
        let door = shm.door();
        let state = State::new(engine, Transport { shm, sockets, gather: false }, manners);
        Ok(Arc::new_cyclic(|this| Self {
            state: Lock::new(state, fences),
            helper: Helper::default(),
            own_threads: Mutex::default(),
            this: this.clone(),
            process: std::process::id(),
            recording: false.into(),
            on_host: ranks_on_host,
            heap,
            me,
            settings,
            threading,
            crowded,
            cores,
            overseer,
            door,
            fences,
            contacts,
        }))
    }
}
