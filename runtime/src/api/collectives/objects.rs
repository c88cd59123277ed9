//! Collectives on anything that serde can encode.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::collective::{self, Team};
use crate::raw::{ElementType, Raw, Terms};
use crate::{Comm, Parts, Result};

const OBJECT: &ElementType = ElementType::OBJECT;

impl Raw<'_> {
    /// One object for each rank, encoded one after another, and their sizes.
    fn encode_each<T: Serialize>(&self, values: &[T]) -> Result<(Vec<u8>, Vec<usize>)> {
        let (given, size) = (values.len(), self.group.size);
        if given != size {
            let cause = format_args!("there are {given} objects for {size} ranks");
            return Err(self.group.invalid(&self.call, cause));
        }
        let each: Vec<_> = values.iter().map(|value| self.encode(value)).collect::<Result<_>>()?;
        Ok((each.concat(), each.iter().map(Vec::len).collect()))
    }

    fn decode_each<T: DeserializeOwned>(&self, parts: &Parts<u8>) -> Result<Vec<T>> {
        parts.iter().enumerate().map(|(rank, bytes)| self.decode(bytes, rank)).collect()
    }

    fn gather_objects<T>(&self, value: &T, root: Option<usize>) -> Result<Vec<T>>
    where
        T: Serialize + DeserializeOwned,
    {
        let (input, mut parts) = (self.encode(value)?, Parts::default());
        parts.fill(|output| self.gather_growing(&input, output, OBJECT, root))?;
        self.decode_each(&parts)
    }

    /// Follows the tree of all reductions.
    fn reduce_objects<T: Serialize + DeserializeOwned>(
        &self,
        team: &Team<'_>,
        mut value: T,
        mut function: impl FnMut(T, T) -> T,
        root: usize,
    ) -> Result<Option<T>> {
        for (other, keeper) in collective::steps_to_root(team, root) {
            if keeper != team.me {
                return team.send_sized(&self.encode(&value)?, other).map(|()| None);
            }
            let theirs = self.decode(&team.receive_sized(other)?, other)?;
            value = if other < team.me { function(theirs, value) } else { function(value, theirs) };
        }
        Ok(Some(value))
    }
}

impl Comm {
    /// Gives the root every rank's `value`, in rank order, and the others `None`.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// if let Some(names) = world.gather_obj(&format!("rank {}", world.rank()), 0)? {
    ///     assert_eq!(names, ["rank 0", "rank 1"]);
    /// }
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn gather_obj<T>(&self, value: &T, root: usize) -> Result<Option<Vec<T>>>
    where
        T: Serialize + DeserializeOwned,
    {
        let all = self.here("gather_obj").gather_objects(value, Some(root))?;
        Ok((self.rank() == root).then_some(all))
    }

    /// Gives every rank every rank's `value`, in rank order.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// assert_eq!(world.allgather_obj(&"x".repeat(world.rank()))?, ["", "x", "xx"]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgather_obj<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        self.here("allgather_obj").gather_objects(value, None)
    }

    /// Gives each rank its own of the root's `values`. The other ranks' are not used.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let job = world.scatter_obj(&[None, Some(7)], 0)?;
    /// assert_eq!(job, [None, Some(7)][world.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn scatter_obj<T: Serialize + DeserializeOwned>(
        &self,
        values: &[T],
        root: usize,
    ) -> Result<T> {
        let (raw, mut mine) = (self.here("scatter_obj"), Vec::<u8>::new());
        let (input, sizes) =
            if self.rank() == root { raw.encode_each(values)? } else { Default::default() };
        raw.scatter_growing(&input, Some(&sizes), &mut mine, OBJECT, root)?;
        raw.decode(&mine, root)
    }

    /// Sends each rank its own of `values`, and gives those that all sent to this rank.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let letters = [0, 1].map(|to| format!("{} to {to}", world.rank()));
    /// assert_eq!(world.alltoall_obj(&letters)?[1], format!("1 to {}", world.rank()));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn alltoall_obj<T: Serialize + DeserializeOwned>(&self, values: &[T]) -> Result<Vec<T>> {
        let (raw, mut parts) = (self.here("alltoall_obj"), Parts::default());
        let (input, sizes) = raw.encode_each(values)?;
        parts.fill(|output| raw.alltoall_growing(&input, &sizes, output, OBJECT))?;
        raw.decode_each(&parts)
    }

    /// Combines all ranks' `value` at the root, and gives the others `None`. The function must be
    /// associative, but need not commute: its left argument comes from lower ranks.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// let text = world.reduce_obj(world.rank().to_string(), |left, right| left + &right, 1)?;
    /// assert_eq!(text.as_deref(), (world.rank() == 1).then_some("012"));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn reduce_obj<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        function: impl FnMut(T, T) -> T,
        root: usize,
    ) -> Result<Option<T>> {
        let raw = self.here("reduce_obj");
        let team = raw.team(Terms::of("reduce").data(OBJECT, None).root(root))?;
        raw.reduce_objects(&team, value, function, root)
    }

    /// As [`reduce_obj`](Self::reduce_obj), and every rank gets the result.
    ///
    /// ```
    /// # pcdp::testing::run(3, |world| {
    /// use std::collections::BTreeSet;
    /// let seen = world.allreduce_obj(BTreeSet::from([world.rank() / 2]), |a, b| &a | &b)?;
    /// assert_eq!(seen, BTreeSet::from([0, 1]));
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn allreduce_obj<T: Serialize + DeserializeOwned>(
        &self,
        value: T,
        function: impl FnMut(T, T) -> T,
    ) -> Result<T> {
        let raw = self.here("allreduce_obj");
        let team = raw.team(Terms::of("allreduce").data(OBJECT, None))?;
        let result = raw.reduce_objects(&team, value, function, 0)?;
        let mut bytes = result.map_or(Ok(Vec::new()), |result| raw.encode(&result))?;
        team.bcast_growing(&mut bytes, 0)?;
        // Rank 0 decodes too, so that it agrees with the others even on fields that serde skips.
        raw.decode(&bytes, 0)
    }
}
