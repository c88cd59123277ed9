//! Decides whether a receive may take the message that it matched, and says why not.

use super::Engine;
use super::describe::{Round, collective_in_words};
use super::label::{Label, digest};
use super::operation::{OpId, Work};
use super::receive::Landing;
use super::wire::{Kind, Stamp, is_collective};
use crate::error::{Error, Fault};
use crate::frame::Header;
use crate::memory::Storage;

/// Whether a message of so many bytes of the first type may be received as the second, though
/// their names differ.
pub type TypesMatch = fn(sent: &str, bytes: usize, wanted: &str) -> bool;

/// Disagreements that a farewell names. One fails the job, and the rest tend to follow from it.
const MAX_FAULTS: usize = 4;

enum Objection {
    Type,
    /// The buffer takes this many bytes.
    Room(usize),
    /// The message is not a whole number of items of this size.
    Ragged(usize),
    Memory,
    Collective,
}

impl Engine {
    /// A digest of all that ranks should agree on in a collective.
    #[inline(always)]
    pub fn terms_of(&self, round: &Round) -> u64 {
        digest((self.labels[round.label].label.terms, round.stamp, round.sequence))
    }

    /// Readies a receive for its message, or fails it and drops the payload.
    pub(super) fn check(&mut self, id: OpId, header: &Header) {
        let Err(objection) = self.prepare(id, header) else { return };
        let error = self.explain(id, header, objection);
        self.operations[id].failure = Some(Box::new(error));
        self.recall_receive(id);
        self.operations.complete(id);
    }

    fn prepare(&mut self, id: OpId, header: &Header) -> Result<(), Objection> {
        let operation = &mut self.operations[id];
        let Work::Receive(incoming) = &mut operation.work else { return Ok(()) };
        let own = &self.labels[operation.label].label;
        let theirs = self.links.to(operation.envelope.peer).labels.get(header.label().0 as usize);
        let (theirs, bytes) = (theirs.ok_or(Objection::Type)?, operation.envelope.bytes);

        if theirs.purpose_digest != own.purpose_digest || operation.stamp.0 != header.stamp {
            return Err(Objection::Collective);
        }
        let types_agree = theirs.type_digest == own.type_digest
            || bytes == 0 && theirs.is_object() == own.is_object()
            || self.types_match.is_some_and(|test| test(&theirs.type_name, bytes, &own.type_name));
        if !types_agree {
            return Err(Objection::Type);
        }
        let (room, item) = match &mut incoming.landing {
            Landing::Buffer(buffer, item) => (Some(buffer.get().len()), *item),
            Landing::Cold(buffer) => (Some(buffer.get().len()), 0),
            Landing::Fold(fold) => (Some(fold.output.get().len()), 0),
            Landing::Allocate(item) | Landing::Adopt(item) => (None, item.size()),
            Landing::Spread(memory) => (Some(memory.bytes()), 1),
            Landing::Discard => (None, 1),
        };
        match room {
            Some(room) if bytes > room || bytes < room && item == 0 => {
                return Err(Objection::Room(room));
            }
            Some(room) if bytes == room => {}
            _ if !bytes.is_multiple_of(item) => return Err(Objection::Ragged(item)),
            _ => {}
        }
        let is_block = header.kind() == Some(Kind::Handed);
        if let (Landing::Allocate(item), _) | (Landing::Adopt(item), false) =
            (&incoming.landing, is_block)
        {
            operation.storage = Storage::with_room(bytes, item.align()).ok_or(Objection::Memory)?;
        }
        Ok(())
    }

    #[cold]
    fn explain(&mut self, id: OpId, header: &Header, objection: Objection) -> Error {
        let operation = &self.operations[id];
        let own = &self.labels[operation.label];
        let (sender, bytes) = (operation.envelope.peer, operation.envelope.bytes);
        let unknown = Label::default();
        let theirs = self.label_of(sender, header.label()).unwrap_or(&unknown);
        let fault = |cause: String| Fault::new(self.me, &own.call, cause);
        let (own, sender, contents) = (&own.label, sender.0, theirs.contents(bytes));
        let origin = format!("{} at {}", theirs.name, theirs.place);

        if is_collective(header.context) && !matches!(objection, Objection::Memory) {
            let mut mine = collective_in_words(own, operation.stamp);
            let mut other = collective_in_words(theirs, Stamp(header.stamp));
            match objection {
                _ if mine != other => {}
                Objection::Room(room) => {
                    mine += &format!(", expecting {}", own.contents(room));
                    other += &format!(", sending {contents}");
                }
                _ if operation.stamp.0 != header.stamp => other += " with other counts",
                _ => {}
            }
            let cause = format!("this is {mine}, but rank {sender} called {other} ({origin})");
            return self.disagreement(fault(cause));
        }
        let sent = format!("rank {sender} sent {contents} with tag {} ({origin})", header.tag);
        match objection {
            Objection::Type | Objection::Collective => {
                Error::WrongType(fault(format!("expected {}, but {sent}", own.type_name)))
            }
            Objection::Room(room) => Error::Truncated(fault(format!(
                "the buffer holds {}, but {sent}",
                own.contents(room)
            ))),
            Objection::Ragged(item) => Error::WrongType(fault(format!(
                "expected items of {}, but {sent}",
                own.contents(item)
            ))),
            Objection::Memory => Error::OutOfMemory(fault(format!("out of memory: {sent}"))),
        }
    }

    /// The error for ranks that disagree about a collective, which also fails the job at its end.
    pub fn disagreement(&mut self, fault: Box<Fault>) -> Error {
        if self.faults.len() < MAX_FAULTS {
            self.faults.push(fault.to_string());
        }
        Error::Mismatch(fault)
    }
}
