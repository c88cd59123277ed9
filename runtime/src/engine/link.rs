//! What a rank keeps about each peer that it has talked to.

use std::collections::VecDeque;

use pcdp_protocol::Settings;
use rustc_hash::FxHashMap;

use super::credit::Budget;
use super::label::{Label, LabelId};
use super::operation::OpId;
use super::unexpected::ArrivalId;
use super::wire::Kind;
use crate::frame::{Header, Peer};

/// How many of the last messages to a peer a farewell can name.
pub const LATEST: usize = 4;

/// Something that waits for room in the transport.
#[derive(Clone, Copy, Debug)]
pub enum Queued {
    /// A frame with no payload.
    Control(Header),
    /// The meaning of a label, from this byte on.
    Label(LabelId, usize),
    /// A message's first frame, and the rest if it is eager.
    Message(OpId),
}

/// Where the rest of a message goes.
#[derive(Clone, Copy, Debug)]
pub enum Route {
    /// To the receive that matched it.
    Receive(OpId),
    /// To a buffer, since none has.
    Unexpected(ArrivalId),
}

/// The state of one pair of ranks, at one end.
#[derive(Default)]
pub struct Link {
    /// What this rank may still send without asking.
    pub credit: usize,
    /// Credit that the peer is due to get back.
    pub owed: usize,
    /// All the credit that the peer has been given, spent or not.
    pub window: usize,
    /// Whether the peer is on another host.
    pub remote: bool,
    /// The first label that the peer has not been told.
    pub announced: LabelId,
    /// Output that keeps its order.
    pub ordered: VecDeque<Queued>,
    /// Held payloads that may now go. They give way to `ordered`, so none delays a later message.
    pub bulk: VecDeque<OpId>,
    /// Whether the link is in [`Links::backed_up`].
    pub listed: bool,
    /// Whether the peer will never read again.
    pub gone: bool,
    /// Whether that is because it has failed.
    pub dead: bool,
    /// The peer's labels.
    pub labels: Vec<Label>,
    /// The start of its next one.
    pub partial_label: Vec<u8>,
    /// Messages whose payload is still to come, by token.
    pub routes: FxHashMap<u64, Route>,
    /// Frames that the transport has taken.
    pub frames_sent: u64,
    /// Frames handled.
    pub frames_handled: u64,
    /// Messages started.
    pub messages_sent: u64,
    /// Messages that have begun to arrive.
    pub messages_arrived: u64,
    /// The last messages sent, each at its number modulo [`LATEST`].
    pub latest: [Header; LATEST],
}

impl Link {
    /// Counts a message that has been started, and keeps its header for the farewell.
    #[inline(always)]
    pub fn note_message(&mut self, header: &Header) {
        self.latest[self.messages_sent as usize % LATEST] = header.copied();
        self.messages_sent += 1;
    }

    /// Whether a frame's label has these [terms](Label::terms).
    #[inline(always)]
    pub fn has_terms(&self, header: &Header, terms: u64) -> bool {
        self.labels.get(header.label().0 as usize).is_some_and(|label| label.terms == terms)
    }

    /// Counts a frame that starts a message.
    #[inline(always)]
    pub fn count_arrival(&mut self) {
        self.frames_handled += 1;
        self.messages_arrived += 1;
    }

    /// Gives the peer what it is due once its message has matched: credit, and an answer if it waits
    /// for one and has not been `asked` for its payload already.
    #[inline(always)]
    pub fn acknowledge(&mut self, outbox: &mut Outbox<'_>, header: &Header, asked: bool) {
        if header.is_eager() {
            self.owed += header.cost();
            if self.owed > self.window / 4 {
                let owed = std::mem::take(&mut self.owed);
                self.answer(outbox.peer, outbox.backed_up, Kind::Credit, 0, owed);
            }
        }
        if header.kind() != Some(Kind::Eager) && !asked {
            let kind = if header.is_eager() { Kind::Matched } else { Kind::Go };
            self.answer(outbox.peer, outbox.backed_up, kind, header.token, 0);
        }
    }

    #[inline(never)]
    fn answer(
        &mut self,
        peer: Peer,
        backed_up: &mut Vec<Peer>,
        kind: Kind,
        token: u64,
        bytes: usize,
    ) {
        self.list(peer, backed_up);
        self.ordered.push_back(Queued::Control(kind.header(token, bytes)));
    }

    fn list(&mut self, peer: Peer, backed_up: &mut Vec<Peer>) {
        if !std::mem::replace(&mut self.listed, true) {
            backed_up.push(peer);
        }
    }
}

/// Where a link is noted once it has output.
pub struct Outbox<'a> {
    peer: Peer,
    backed_up: &'a mut Vec<Peer>,
}

/// A link for each peer that is not silent.
pub struct Links {
    by_peer: Vec<Option<Box<Link>>>,
    /// The credit that they start with, and may get.
    pub budget: Budget,
    /// Whether each peer is on another host.
    remote: Vec<bool>,
    /// The peers that may have output queued.
    pub backed_up: Vec<Peer>,
}

impl Links {
    /// No links yet, for rank `me`.
    pub fn new(me: Peer, settings: &Settings) -> Self {
        let hosts = &settings.hosts;
        Self {
            by_peer: hosts.iter().map(|_| None).collect(),
            budget: Budget::new(settings),
            remote: hosts.iter().map(|&host| host != hosts[me.index()]).collect(),
            backed_up: Vec::new(),
        }
    }

    /// The link to `peer`, made if need be.
    #[inline(always)]
    pub fn to(&mut self, peer: Peer) -> &mut Link {
        self.with_outbox(peer).0
    }

    /// The link to `peer`, if it is not silent.
    pub fn get(&self, peer: Peer) -> Option<&Link> {
        self.by_peer.get(peer.index())?.as_deref()
    }

    /// Every link, by ascending peer.
    pub fn iter(&self) -> impl Iterator<Item = (Peer, &Link)> {
        (0..).zip(&self.by_peer).filter_map(|(peer, link)| Some((Peer(peer), link.as_deref()?)))
    }

    /// The link to `peer`, and what it needs to queue output.
    #[inline(always)]
    pub fn with_outbox(&mut self, peer: Peer) -> (&mut Link, Outbox<'_>) {
        let link = self.by_peer[peer.index()]
            .get_or_insert_with(|| fresh(&self.budget, self.remote[peer.index()]));
        (link, Outbox { peer, backed_up: &mut self.backed_up })
    }

    /// The link to `peer`, noted as having output.
    pub fn for_output(&mut self, peer: Peer) -> &mut Link {
        let (link, outbox) = self.with_outbox(peer);
        link.list(peer, outbox.backed_up);
        link
    }

    /// Queues a frame that has no payload.
    pub fn queue_control(&mut self, peer: Peer, header: Header) {
        self.for_output(peer).ordered.push_back(Queued::Control(header));
    }
}

#[cold]
fn fresh(budget: &Budget, remote: bool) -> Box<Link> {
    Box::new(Link { credit: budget.first, window: budget.first, remote, ..Link::default() })
}
