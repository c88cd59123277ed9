//! Joining the job, and the communicator that every other call is made on.

use std::marker::PhantomData;
use std::sync::Arc;

use crate::group::Group;
use crate::raw::{self, Call, Raw};
use crate::{Result, Threading};

/// Joins the job, and gives the communicator of all its ranks. Without a launcher that is a job of
/// one. It does not wait for the other ranks, and can be called only once in a process.
///
/// ```
/// let world = pcdp::init()?;
/// println!("rank {} of {}", world.rank(), world.size());
/// # Ok::<(), pcdp::Error>(())
/// ```
#[track_caller]
pub fn init() -> Result<Comm> {
    raw::init(Call::here("init"), Threading::Funneled, None)
}

/// As [`init`], for a program in which other threads call too. See [`Comm::share`].
///
/// ```
/// let world = pcdp::init_with(pcdp::Threading::Multiple)?.share()?;
/// std::thread::spawn(move || world.barrier()).join().unwrap()?;
/// # Ok::<(), pcdp::Error>(())
/// ```
#[track_caller]
pub fn init_with(threading: Threading) -> Result<Comm> {
    raw::init(Call::here("init_with"), threading, None)
}

/// A communicator: some ranks, and messages among them that no other communicator sees.
///
/// A clone is another handle on the same communicator. When a rank drops its last communicator
/// and request, it delivers what it has sent and leaves the job, without waiting for other ranks.
///
/// It stays on its thread, so a program cannot break [`Threading::Funneled`]:
///
/// ```compile_fail,E0277
/// let world = pcdp::init().unwrap();
/// std::thread::spawn(move || world.rank());
/// ```
///
/// ```compile_fail,E0277
/// let world = pcdp::init().unwrap();
/// std::thread::scope(|threads| drop(threads.spawn(|| world.rank())));
/// ```
#[derive(Clone)]
pub struct Comm {
    pub(crate) group: Arc<Group>,
    _one_thread: PhantomData<*const ()>,
}

impl Comm {
    pub(crate) fn new(group: Arc<Group>) -> Self {
        Self { group, _one_thread: PhantomData }
    }

    /// This rank's number, from 0.
    #[inline]
    pub fn rank(&self) -> usize {
        self.group.me
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> usize {
        self.group.size
    }

    /// The threading mode that the rank was started with.
    pub fn threading(&self) -> Threading {
        self.group.rank.threading
    }

    /// Ends the whole job with this exit status, naming this rank and line.
    ///
    /// ```no_run
    /// # let world = pcdp::init()?;
    /// if world.size() < 2 {
    ///     world.abort(3);
    /// }
    /// # Ok::<(), pcdp::Error>(())
    /// ```
    #[track_caller]
    pub fn abort(&self, status: i32) -> ! {
        // As `exit` does, but a failure never turns into success.
        let byte = status as u8;
        self.here("abort").abort(if byte == 0 && status != 0 { 1 } else { byte })
    }

    /// The untyped interface, for one call that errors and reports will know as `call`.
    #[inline(always)]
    pub fn raw(&self, call: Call) -> Raw<'_> {
        Raw { group: &self.group, call }
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn here(&self, name: &'static str) -> Raw<'_> {
        self.raw(Call::here(name))
    }
}

impl std::fmt::Debug for Comm {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Comm").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
