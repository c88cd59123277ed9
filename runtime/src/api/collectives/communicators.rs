//! New communicators from old, and a rank's share of a range.

use std::ops::Range;

use crate::collective::share;
use crate::{Comm, Result};

impl Comm {
    /// Another communicator of the same ranks, whose messages never meet this one's. A library
    /// takes one for itself. Every rank calls it.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let private = world.dup()?;
    /// assert_eq!((private.rank(), private.size()), (world.rank(), 2));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn dup(&self) -> Result<Comm> {
        self.here("dup").dup()
    }

    /// The communicator of the ranks that give the same `color`, numbered in order of `key`, which
    /// is any integer, and then of rank. Every rank calls it; one with no color gets `None`.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let row = world.split(Some(world.rank() / 2), 0)?.unwrap();
    /// assert_eq!(row.allreduce_value(world.rank(), pcdp::Sum)?, [1, 5][world.rank() / 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn split(&self, color: Option<usize>, key: impl TryInto<i64>) -> Result<Option<Comm>> {
        let raw = self.here("split");
        let too_large = |_| self.group.invalid(&raw.call, "the key does not fit in an i64");
        raw.split(color.map(|color| color as u64), key.try_into().map_err(too_large)?)
    }

    /// The communicator of the ranks on this rank's host. Every rank calls it.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!(world.split_by_host()?.size(), 3);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn split_by_host(&self) -> Result<Comm> {
        self.here("split_by_host").split_by_host(0)
    }

    /// The communicator of `ranks`, in that order, or `None` for a rank that is not listed. Every
    /// rank calls it, and the ranks in a list all give that list.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let ends = world.subset(&[2, 0])?;
    /// assert_eq!(ends.map(|ends| ends.rank()), [Some(1), None, Some(0)][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn subset(&self, ranks: &[usize]) -> Result<Option<Comm>> {
        self.here("subset").subset(ranks)
    }

    /// Sets what this rank's deadlock reports call the communicator, in place of the line that
    /// made it.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// world.dup()?.set_name("solver");
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn set_name(&self, name: &str) {
        self.here("set_name").set_name(name);
    }

    /// This rank's part of `0..length`. Parts follow in rank order, and the first are longer by
    /// one if it does not divide.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!(world.block(10), [0..4, 4..7, 7..10][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn block(&self, length: usize) -> Range<usize> {
        share(length, self.size(), self.rank())
    }

    /// The rank whose [`block`](Self::block) of `0..length` holds `index`. Panics if none does.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!([3, 4, 9].map(|index| world.owner(10, index)), [0, 1, 2]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn owner(&self, length: usize, index: usize) -> usize {
        assert!(index < length, "index {index} is outside 0..{length}");
        let (short, longer) = (length / self.size(), length % self.size());
        if index < longer * (short + 1) { index / (short + 1) } else { (index - longer) / short }
    }
}
