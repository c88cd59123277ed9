//! Checks that one rank's arguments to a collective fit each other.

use std::fmt::Display;
use std::ops::Range;

use super::{Blocks, ElementType, Operand, Raw};
use crate::{Error, Result};

/// The call that is checked, and the type that its errors count in.
#[derive(Clone, Copy)]
pub struct Check<'a> {
    pub raw: &'a Raw<'a>,
    pub element: &'static ElementType,
}

impl Check<'_> {
    fn count(self, bytes: usize) -> String {
        format!("{} {}", bytes / self.element.size().max(1), self.element.name())
    }

    #[cold]
    fn invalid(self, cause: impl Display) -> Error {
        self.raw.group.invalid(&self.raw.call, cause)
    }

    #[cold]
    pub fn only_at_root(self) -> Error {
        self.invalid("only the root can work in place")
    }

    /// What this rank gives must be as long as the place that it goes to.
    #[inline(always)]
    pub fn same(self, given: usize, room: usize) -> Result<()> {
        if given == room { Ok(()) } else { Err(self.differ(given, room)) }
    }

    #[cold]
    fn differ(self, given: usize, room: usize) -> Error {
        let (given, room) = (self.count(given), self.count(room));
        self.invalid(format_args!("the input has {given}, but the output has room for {room}"))
    }

    /// There must be a block for each rank, inside `buffer`.
    #[inline(always)]
    pub fn blocks(self, role: &str, buffer: &[u8], blocks: Blocks<'_>) -> Result<()> {
        match blocks {
            Blocks::Equal(each) if each.checked_mul(self.raw.group.size) == Some(buffer.len()) => {
                Ok(())
            }
            _ => self.uneven(role, buffer.len(), blocks),
        }
    }

    fn uneven(self, role: &str, bytes: usize, blocks: Blocks<'_>) -> Result<()> {
        let (size, has) = (self.raw.group.size, || self.count(bytes));
        let cause = match blocks {
            Blocks::Equal(each) => {
                format!(
                    "the {role} has {}, not {} for each of {size} ranks",
                    has(),
                    self.count(each)
                )
            }
            Blocks::Ranges(ranges) if ranges.len() != size => {
                format!("there are {} counts for {size} ranks", ranges.len())
            }
            Blocks::Ranges(_) => match (0..size).find(|&rank| blocks.of(rank).end > bytes) {
                Some(rank) => {
                    format!("the {role} has {}, and rank {rank}'s block ends past them", has())
                }
                None => return Ok(()),
            },
        };
        Err(self.invalid(cause))
    }

    /// Each edge must lead to a rank, and carry a part of `buffer`.
    pub fn edges(self, edges: &[(usize, Range<usize>)], buffer: &[u8]) -> Result<()> {
        for (rank, part) in edges {
            self.raw.group.peer(&self.raw.call, "neighbour", *rank)?;
            if buffer.get(part.clone()).is_none() {
                return Err(self.invalid(format_args!("rank {rank}'s block is outside its buffer")));
            }
        }
        Ok(())
    }

    /// Blocks that are written must not overlap.
    #[inline(always)]
    pub fn apart(self, blocks: Blocks<'_>) -> Result<()> {
        let Blocks::Ranges(ranges) = blocks else { return Ok(()) };
        let Some((one, other)) = blocks.overlap(ranges.len()) else { return Ok(()) };
        Err(self.invalid(format_args!("the blocks for ranks {one} and {other} overlap")))
    }

    /// `output` must take a block from each rank, and `input` as this rank's.
    #[inline(always)]
    pub fn gathers(self, input: Operand<'_>, output: &[u8], blocks: Blocks<'_>) -> Result<()> {
        self.blocks("output", output, blocks)?;
        self.apart(blocks)?;
        let Operand::Bytes(input) = input else { return Ok(()) };
        self.same(input.len(), blocks.of(self.raw.group.me).len())
    }
}
