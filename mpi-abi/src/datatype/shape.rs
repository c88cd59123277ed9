//! What a datatype describes: its size, bounds, layout and signature, and the three ways in which
//! every constructor makes a new one from others.

use super::basic::Basic;
use super::layout::Layout;
use super::signature::Signature;
use crate::constants::*;
use crate::error::{Error, Result};

#[derive(Clone, Debug)]
pub struct Shape {
    pub size: usize,
    /// Where its first byte is and where its last ends.
    pub span: Bounds,
    /// What it takes up as an item of an array.
    pub bounds: Bounds,
    /// Whether `MPI_Type_create_resized` set those bounds, so that they override other parts'.
    marked: bool,
    pub align: usize,
    pub layout: Layout,
    pub signature: Signature,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Bounds {
    pub lower: i64,
    pub upper: i64,
}

/// Keeps all sums of two sizes or offsets in range.
const LARGEST: i64 = 1 << 61;

/// Checks a result, which is `None` if it overflowed.
#[inline(always)]
fn in_range(value: Option<i64>) -> Result<i64> {
    value.filter(|value| (-LARGEST..=LARGEST).contains(value)).ok_or_else(too_large)
}

#[cold]
pub fn too_large() -> Error {
    Error::new(MPI_ERR_VALUE_TOO_LARGE, "the data would reach over more than 2^61 bytes".into())
}

/// `count` times `bytes`, as an offset.
#[inline(always)]
pub fn scale(count: i64, bytes: i64) -> Result<i64> {
    in_range(count.checked_mul(bytes))
}

#[inline(always)]
fn last_offset(first: i64, count: usize, stride: i64) -> Result<i64> {
    in_range(first.checked_add(scale(count as i64 - 1, stride)?))
}

impl Bounds {
    /// The bounds of copies at every offset from `first` to `last`.
    fn swept(self, first: i64, last: i64) -> Result<Self> {
        let lower = in_range(self.lower.checked_add(first.min(last)))?;
        Ok(Self { lower, upper: in_range(self.upper.checked_add(first.max(last)))? })
    }

    fn union(self, other: Self) -> Self {
        Self { lower: self.lower.min(other.lower), upper: self.upper.max(other.upper) }
    }

    pub fn length(self) -> i64 {
        self.upper - self.lower
    }
}

impl Shape {
    pub fn of(basic: &'static Basic) -> Self {
        let size = basic.size();
        Self {
            size,
            span: Bounds { lower: 0, upper: size as i64 },
            bounds: Bounds { lower: 0, upper: size as i64 },
            marked: false,
            align: basic.kind.align(),
            layout: Layout::run(size),
            signature: Signature::of(basic),
        }
    }

    /// Pads its extent as a C struct's is.
    pub fn padded(mut self) -> Self {
        if !self.marked {
            let extent = (self.extent() as usize).next_multiple_of(self.align);
            self.bounds.upper = self.bounds.lower + extent as i64;
        }
        self
    }

    pub fn extent(&self) -> i64 {
        self.bounds.length()
    }

    /// `count` copies, `stride` bytes apart, the first at `offset`.
    pub fn placed(&self, offset: i64, count: usize, stride: i64) -> Result<Self> {
        if count == 0 {
            return Self::joined(Vec::new());
        }
        let last = last_offset(offset, count, stride)?;
        Ok(Self {
            size: scale(count as i64, self.size as i64)? as usize,
            span: if self.size > 0 { self.span.swept(offset, last)? } else { self.span },
            bounds: if self.size > 0 || self.marked {
                self.bounds.swept(offset, last)?
            } else {
                self.bounds
            },
            marked: self.marked,
            align: self.align,
            layout: self.layout.repeated(count, stride).shifted(offset),
            signature: self.signature.repeated(count),
        })
    }

    /// An array of `count`, at `offset`.
    pub fn array(&self, offset: i64, count: usize) -> Result<Self> {
        self.placed(offset, count, self.extent())
    }

    /// The span of an [`array`](Self::array) that has some bytes.
    #[inline(always)]
    pub fn span_of_array(&self, offset: i64, count: usize) -> Result<Bounds> {
        self.span.swept(offset, last_offset(offset, count, self.extent())?)
    }

    pub fn joined(parts: Vec<Self>) -> Result<Self> {
        let filled = || parts.iter().filter(|part| part.size > 0);
        let mut sizes = parts.iter().map(|part| part.size as i64);
        let marked = parts.iter().any(|part| part.marked);
        let bounding = parts.iter().filter(|part| if marked { part.marked } else { part.size > 0 });
        Ok(Self {
            size: in_range(sizes.try_fold(0, i64::checked_add))? as usize,
            span: filled().map(|part| part.span).reduce(Bounds::union).unwrap_or_default(),
            bounds: bounding.map(|part| part.bounds).reduce(Bounds::union).unwrap_or_default(),
            marked,
            align: filled().map(|part| part.align).max().unwrap_or(1),
            signature: Signature::joined(filled().map(|part| part.signature.clone())),
            layout: Layout::list(parts.into_iter().map(|part| part.layout)),
        })
    }

    pub fn resized(self, lower: i64, extent: i64) -> Result<Self> {
        let upper = in_range(lower.checked_add(extent))?;
        Ok(Self { bounds: Bounds { lower: in_range(Some(lower))?, upper }, marked: true, ..self })
    }
}
