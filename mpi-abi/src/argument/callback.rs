//! The program's functions that the library calls: operators, error handlers, attribute callbacks.

use std::mem::transmute;

use crate::handle::{CommHandle, DatatypeHandle};

/// A pointer to a function. Each method is for one of the standard's function types, and is used
/// only on an argument of that type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Callback(usize);

/// The value of `MPI_COMM_DUP_FN` and its like.
const COPY_AS_IS: usize = 1;

impl Callback {
    /// # Safety
    /// `address` is null, a predefined callback, or a function of the type that the call declares.
    pub unsafe fn new(address: usize) -> Self {
        Self(address)
    }

    pub fn is_function(self) -> bool {
        self.0 > COPY_AS_IS
    }

    /// `MPI_Comm_errhandler_function`.
    pub fn handle_error(self, mut comm: CommHandle, mut code: i32) {
        type Function = unsafe extern "C" fn(*mut CommHandle, *mut i32, ...);
        // SAFETY: by the promise of `new`.
        unsafe { transmute::<usize, Function>(self.0)(&mut comm, &mut code) }
    }

    /// `MPI_User_function` with an `i32` count, and `MPI_User_function_c` with an `i64`.
    ///
    /// # Safety
    /// `left` and `right` each address `count` items of `datatype`.
    pub unsafe fn reduce<N>(self, left: usize, right: usize, mut count: N, mut ty: DatatypeHandle) {
        type Function<N> = unsafe extern "C" fn(usize, usize, *mut N, *mut DatatypeHandle);
        // SAFETY: by the promises of `new` and of the caller.
        unsafe { transmute::<usize, Function<N>>(self.0)(left, right, &mut count, &mut ty) }
    }

    /// `MPI_Comm_copy_attr_function` and its like: the copy's value if it gets one, or a code.
    pub fn copy_attribute(
        self,
        object: usize,
        key: i32,
        state: usize,
        value: usize,
    ) -> Result<Option<usize>, i32> {
        type Function = unsafe extern "C" fn(usize, i32, usize, usize, *mut usize, *mut i32) -> i32;
        if !self.is_function() {
            return Ok((self.0 == COPY_AS_IS).then_some(value));
        }
        let (mut copy, mut wanted) = (0, 0);
        // SAFETY: by the promise of `new`.
        let code = unsafe {
            transmute::<usize, Function>(self.0)(object, key, state, value, &mut copy, &mut wanted)
        };
        if code == 0 { Ok((wanted != 0).then_some(copy)) } else { Err(code) }
    }

    /// `MPI_Comm_delete_attr_function` and its like; returns its code.
    pub fn delete_attribute(self, object: usize, key: i32, value: usize, state: usize) -> i32 {
        type Function = unsafe extern "C" fn(usize, i32, usize, usize) -> i32;
        if !self.is_function() {
            return 0;
        }
        // SAFETY: by the promise of `new`.
        unsafe { transmute::<usize, Function>(self.0)(object, key, value, state) }
    }
}
