//! Names for stretches of a program, which `--stats`, `--trace` and `--report` show.

use crate::Comm;
use crate::raw::Call;

/// A named stretch of the program, which lasts until this is dropped. See [`Comm::region`].
#[must_use = "the region ends when this is dropped"]
#[derive(Debug)]
pub struct Region<'a> {
    comm: &'a Comm,
    /// `None` if the job is not being recorded.
    visit: Option<u64>,
}

impl Comm {
    /// Begins a region on this thread, for `pcdprun --stats`, `--trace` and `--report` to show.
    /// Without those it does nothing. Regions nest: ending one ends any that began inside it.
    ///
    /// ```
    /// # let world = pcdp::init()?;
    /// for _ in 0..10 {
    ///     let _step = world.region("time step");
    ///     world.barrier()?;
    /// }
    /// # Ok::<(), pcdp::Error>(())
    /// ```
    #[track_caller]
    #[inline]
    pub fn region(&self, name: &str) -> Region<'_> {
        Region { comm: self, visit: self.group.rank.begin_region(&Call::here("region"), name) }
    }
}

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.visit.is_some() {
            self.comm.group.rank.end_region(self.visit);
        }
    }
}
