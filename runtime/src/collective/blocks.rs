//! Where each rank's part lies in a buffer that holds one for every rank.

use std::ops::Range;

use crate::engine::digest;

/// The places of all ranks' blocks in one buffer, in bytes.
#[derive(Clone, Copy, Debug)]
pub enum Blocks<'a> {
    /// Each is this long, and they fill the buffer in rank order.
    Equal(usize),
    /// One for each rank, in any order. Those that are written must not overlap.
    Ranges(&'a [Range<usize>]),
}

impl Blocks<'_> {
    /// A rank's block.
    #[inline(always)]
    pub fn of(self, rank: usize) -> Range<usize> {
        match self {
            Self::Equal(bytes) => rank * bytes..(rank + 1) * bytes,
            Self::Ranges(ranges) if ranges[rank].is_empty() => 0..0,
            Self::Ranges(ranges) => ranges[rank].clone(),
        }
    }

    /// The size of every block, if they are sure to be alike.
    #[inline(always)]
    pub fn equal(self) -> Option<usize> {
        if let Self::Equal(bytes) = self { Some(bytes) } else { None }
    }

    /// The bytes in the blocks of so many ranks, without any gaps.
    #[inline(always)]
    pub(crate) fn total(self, ranks: usize) -> usize {
        match self {
            Self::Equal(bytes) => bytes * ranks,
            Self::Ranges(ranges) => ranges.iter().map(|range| range.len()).sum(),
        }
    }

    /// A digest of the sizes of so many ranks' blocks.
    pub(crate) fn digest(self, ranks: usize) -> u64 {
        (0..ranks).fold(0, |all, rank| digest((all, self.of(rank).len())))
    }

    /// Whether each block starts where the one before it ends.
    pub(crate) fn is_packed(self) -> bool {
        let Self::Ranges(ranges) = self else { return true };
        ranges.windows(2).all(|pair| pair[0].end == pair[1].start)
    }

    /// The blocks of some ranks together. They must be packed.
    #[inline(always)]
    pub(crate) fn span(self, ranks: Range<usize>) -> Range<usize> {
        match self {
            _ if ranks.is_empty() => 0..0,
            Self::Equal(bytes) => ranks.start * bytes..ranks.end * bytes,
            Self::Ranges(ranges) => ranges[ranks.start].start..ranges[ranks.end - 1].end,
        }
    }

    /// The ranks by where their blocks start, and first those whose blocks are empty.
    fn in_memory_order(self, ranks: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..ranks).collect();
        order.sort_unstable_by_key(|&rank| (self.of(rank).start, self.of(rank).end));
        order
    }

    /// Two ranks whose blocks overlap, if there are any.
    pub(crate) fn overlap(self, ranks: usize) -> Option<(usize, usize)> {
        if self.is_packed() {
            return None;
        }
        let order = self.in_memory_order(ranks);
        let pair = order.windows(2).find(|pair| self.of(pair[0]).end > self.of(pair[1]).start)?;
        Some((pair[0], pair[1]))
    }

    /// Lends every rank's block to `take`, all at once and in no particular order.
    #[inline]
    pub(crate) fn split<'b>(
        self,
        mut buffer: &'b mut [u8],
        ranks: usize,
        mut take: impl FnMut(usize, &'b mut [u8]),
    ) {
        let mut passed = 0;
        let mut cut = |rank: usize| {
            let block = self.of(rank);
            if block.is_empty() {
                return take(rank, &mut []);
            }
            let part = buffer.split_off_mut(..block.end - passed).expect("it is in the buffer");
            take(rank, &mut part[block.start - passed..]);
            passed = block.end;
        };
        match self.is_packed() {
            true => (0..ranks).for_each(cut),
            false => self.in_memory_order(ranks).into_iter().for_each(&mut cut),
        }
    }
}

/// Blocks of these sizes, one after another.
pub fn packed(sizes: impl IntoIterator<Item = usize>) -> Vec<Range<usize>> {
    one_after_another(sizes.into_iter()).collect()
}

/// As [`packed`], one at a time.
pub fn one_after_another(sizes: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0_usize;
    sizes.map(move |size| {
        let start = end;
        end = start.saturating_add(size);
        start..end
    })
}

/// Part `index` of `length` things cut into `parts` runs. The first runs are longer by one.
#[inline]
pub fn share(length: usize, parts: usize, index: usize) -> Range<usize> {
    let start = |index: usize| index * (length / parts) + index.min(length % parts);
    start(index)..start(index + 1)
}

/// Parts of a buffer that do not overlap, all at once.
#[inline]
pub fn disjoint<const N: usize>(buffer: &mut [u8], parts: [Range<usize>; N]) -> [&mut [u8]; N] {
    let parts = parts.map(|part| if part.is_empty() { 0..0 } else { part });
    buffer.get_disjoint_mut(parts).expect("blocks were checked not to overlap")
}
