//! Non-blocking operations that borrow their buffers, inside a scope that outlasts them.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::NonNull;

use super::element::{bytes, bytes_mut, inbound, outbound};
use crate::raw::{self, Bundle, Call, SendMode};
use crate::{Comm, Data, Error, Result, Source, Status, Tag};

/// Starts operations on borrowed buffers. See [`Comm::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    /// The scope's own list, so that forgetting a handle changes nothing.
    started: Bundle<'env>,
    _scope: PhantomData<&'scope mut &'scope ()>,
    _env: PhantomData<&'env mut &'env ()>,
}

/// An operation in a [`Scope`]. The scope waits for it if the program does not.
pub struct ScopedRequest<'scope, B> {
    started: &'scope Bundle<'scope>,
    progress: Progress,
    item_bytes: usize,
    buffer: B,
}

#[derive(Clone, Copy)]
enum Progress {
    /// It is at this index of the scope's list.
    Listed(usize),
    /// It was over as it started.
    Over(raw::Status),
}

/// A buffer that a receive in a [`Scope`] is filling.
pub struct Lent<'scope, D: ?Sized>(NonNull<D>, PhantomData<&'scope mut D>);

impl Comm {
    /// Runs `body`, which starts operations on borrowed buffers, and then waits for them all.
    ///
    /// If `body` fails or panics, unmatched receives are cancelled and unmatched sends go on from
    /// copies, so leaving never hangs.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let (other, edge, mut halo) = (1 - world.rank(), [world.rank(); 4], [0; 4]);
    /// world.scope(|s| {
    ///     s.irecv(&mut halo, other, 0)?;
    ///     s.isend(&edge, other, 0)?;
    ///     Ok(()) // Work done here overlaps with the exchange.
    /// })?;
    /// assert_eq!(halo, [other; 4]);
    /// # Ok(()) }).unwrap();
    /// ```
    ///
    /// A buffer must outlive the scope, and cannot be used while it is on loan:
    ///
    /// ```compile_fail,E0597
    /// pcdp::init().unwrap().scope(|s| {
    ///     let mut local = [0_u8; 4];
    ///     s.irecv(&mut local, 0, 0).map(drop)
    /// });
    /// ```
    ///
    /// ```compile_fail,E0506
    /// let mut data = [0_u8; 4];
    /// pcdp::init().unwrap().scope(|s| {
    ///     s.isend(&data, 0, 0)?;
    ///     data[0] = 1;
    ///     Ok(())
    /// });
    /// ```
    #[track_caller]
    pub fn scope<'env, T>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T>,
    ) -> Result<T> {
        self.try_scope(body)
    }

    /// As [`scope`](Self::scope), with the program's own type of error.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let mut never = 0_u8;
    /// let outcome: Result<u32, Box<dyn std::error::Error>> = world.try_scope(|s| {
    ///     s.irecv(&mut never, 0, 0)?;
    ///     Ok("four".parse()?)
    /// });
    /// assert!(outcome.is_err());
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn try_scope<'env, T, E: From<Error>>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<T, E>,
    ) -> Result<T, E> {
        let started = Bundle::new(self.here("scope"));
        let scope = Scope { started, _scope: PhantomData, _env: PhantomData };
        let value = body(&scope)?;
        scope.started.finish()?;
        Ok(value)
    }
}

impl<'scope> Scope<'scope, '_> {
    #[inline(always)]
    fn keep<B>(
        &'scope self,
        index: Option<usize>,
        status: raw::Status,
        item_bytes: usize,
        buffer: B,
    ) -> ScopedRequest<'scope, B> {
        let progress = index.map_or(Progress::Over(status), Progress::Listed);
        ScopedRequest { started: &self.started, progress, item_bytes, buffer }
    }

    /// Starts a send, as [`Comm::isend`] does.
    #[track_caller]
    #[inline(always)]
    pub fn isend<D: Data + ?Sized>(
        &'scope self,
        data: &'scope D,
        dest: impl Into<Option<usize>>,
        tag: u32,
    ) -> Result<ScopedRequest<'scope, &'scope D>> {
        let to = outbound::<D::Item>(dest, tag, SendMode::Standard);
        // SAFETY: the data is borrowed for the scope, which ends the loan on every way out.
        let index = unsafe { self.started.isend(Call::here("isend"), bytes(data), to) }?;
        Ok(self.keep(index, to.status(bytes(data).len()), size_of::<D::Item>(), data))
    }

    /// Starts a receive, as [`Comm::irecv`] does.
    #[track_caller]
    #[inline(always)]
    pub fn irecv<D: Data + ?Sized>(
        &'scope self,
        buffer: &'scope mut D,
        source: impl Into<Source>,
        tag: impl Into<Tag>,
    ) -> Result<ScopedRequest<'scope, Lent<'scope, D>>> {
        let (mut buffer, from) = (NonNull::from(buffer), inbound::<D::Item>(source, tag));
        // SAFETY: the buffer is borrowed for the scope, which ends the loan on every way out.
        let index =
            unsafe { self.started.irecv(Call::here("irecv"), bytes_mut(buffer.as_mut()), from) }?;
        Ok(self.keep(index, raw::Status::EMPTY, size_of::<D::Item>(), Lent(buffer, PhantomData)))
    }
}

impl<B> ScopedRequest<'_, B> {
    /// Whether `wait` would return at once.
    #[track_caller]
    pub fn test(&self) -> bool {
        let call = Call::here("test");
        let Progress::Listed(index) = self.progress else { return true };
        self.started.test(&call, index)
    }

    #[track_caller]
    fn finish(self) -> Result<(B, Status)> {
        let status = match self.progress {
            Progress::Listed(index) => {
                let request = self.started.take(index);
                request.expect("only its handle takes it").wait(&Call::here("wait"))?.0
            }
            Progress::Over(status) => status,
        };
        Ok((self.buffer, Status::counting(status, self.item_bytes)))
    }
}

impl<'scope, D: ?Sized> ScopedRequest<'scope, &'scope D> {
    /// Waits until the send is done.
    #[track_caller]
    pub fn wait(self) -> Result<(&'scope D, Status)> {
        self.finish()
    }
}

impl<'scope, D: ?Sized> ScopedRequest<'scope, Lent<'scope, D>> {
    /// Waits until the receive is done, and gives the buffer back for use inside the scope.
    ///
    /// ```
    /// # pcdp::testing::run(1, |world| {
    /// let mut buffer = [0_u8; 2];
    /// world.scope(|s| {
    ///     let request = s.irecv(&mut buffer, 0, 0)?;
    ///     world.send(b"hi", 0, 0)?;
    ///     assert_eq!(request.wait()?.0, b"hi");
    ///     Ok(())
    /// })
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn wait(self) -> Result<(&'scope mut D, Status)> {
        let (Lent(mut buffer, _), status) = self.finish()?;
        // SAFETY: this is the borrow that `irecv` was given, and its loan is over.
        Ok((unsafe { buffer.as_mut() }, status))
    }
}
