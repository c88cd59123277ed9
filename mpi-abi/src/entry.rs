//! The exported functions, and what each does round its implementation: it learns who called,
//! checks that the call is allowed now and on this thread, and turns a failure into a code.
#![allow(unsafe_code)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use pcdp::raw::Site;

use crate::constants::*;
use crate::error::{Error, Result, handler};
use crate::handle::CommHandle;
use crate::job::{self, Call};
use crate::request::orphans;

#[inline(always)]
fn call(name: &'static str, caller: f64) -> Call {
    Call { name, site: Site::code(caller.to_bits() as usize) }
}

#[inline(always)]
fn any_time(call: Call, comm: CommHandle, body: impl FnOnce(Call) -> Result<()>) -> i32 {
    match catch_unwind(AssertUnwindSafe(|| body(call))) {
        Ok(Ok(())) => MPI_SUCCESS,
        Ok(Err(error)) => handler::raise(call, comm, error),
        Err(_) => panicked(call),
    }
}

#[inline(always)]
fn running(call: Call, comm: CommHandle, body: impl FnOnce(Call) -> Result<()>) -> i32 {
    any_time(call, comm, |call| {
        job::admit()?;
        body(call)?;
        if orphans::exist() { orphans::deliver_done(call) } else { Ok(()) }
    })
}

/// As [`running`], for a function of [`calls::quick`](crate::calls::quick).
///
/// The `Call` is made anew wherever it is needed. Copying one would read it back in wider pieces
/// than it was written in, which stalls until the last message's stores have left the core.
#[inline(always)]
fn quickly(
    name: &'static str,
    caller: f64,
    comm: CommHandle,
    body: impl FnOnce(Call) -> Option<Result<()>>,
) -> Option<i32> {
    if !job::admits_quickly() {
        std::hint::cold_path();
        return None;
    }
    match catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        move || body(call(name, caller)),
    )) {
        Ok(None) => {
            std::hint::cold_path();
            None
        }
        Ok(Some(Ok(()))) => Some(MPI_SUCCESS),
        Ok(Some(Err(error))) => Some(handler::raise(call(name, caller), comm, error)),
        Err(_) => Some(panicked(call(name, caller))),
    }
}

#[cold]
fn panicked(call: Call) -> i32 {
    let error = Error::new(MPI_ERR_INTERN, "the library has met a fault of its own".into());
    handler::raise(call, MPI_COMM_NULL, error.fatal())
}

#[inline(never)]
fn unsupported(call: Call, comm: CommHandle) -> i32 {
    any_time(call, comm, |call| {
        let message = format!("pcdp does not support {}", call.name);
        Err(Error::new(MPI_ERR_UNSUPPORTED_OPERATION, message))
    })
}

/// Exports a function under its two names. Each is a stub that adds its return address to the
/// arguments. No MPI function takes a floating-point argument, so the first such register is free,
/// and the others stay where they are. The stubs share a section with `body`, and so a page.
macro_rules! export {
    ($name:ident $twin:ident $caller:ident ($($arg:ident: $type:ty),*) -> $result:ty $body:block $($quick:block)?) => {
        #[allow(non_snake_case)]
        mod $name {
            use super::*;

            #[inline(never)]
            unsafe extern "C" fn general($caller: f64, $($arg: $type),*) -> $result {
                // SAFETY: the standard binds the caller to what the argument types ask.
                unsafe { $body }
            }

            #[cfg_attr(target_os = "linux", unsafe(link_section = concat!(".text.", stringify!($name))))]
            unsafe extern "C" fn body($caller: f64, $($arg: $type),*) -> $result {
                // SAFETY: as above.
                unsafe {
                    $(if let Some(code) = $quick {
                        return code;
                    })?
                    general($caller, $($arg),*)
                }
            }

            export!(@stub $name $name ($($arg: $type),*) -> $result);
            export!(@stub $twin $name ($($arg: $type),*) -> $result);
        }
    };
    (@stub $name:ident $home:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
        #[cfg(target_arch = "x86_64")]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        #[cfg_attr(target_os = "linux", unsafe(link_section = concat!(".text.", stringify!($home))))]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!("movq xmm0, qword ptr [rsp]", "jmp {}", sym body)
        }

        #[cfg(target_arch = "aarch64")]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        #[cfg_attr(target_os = "linux", unsafe(link_section = concat!(".text.", stringify!($home))))]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!("fmov d0, x30", "b {}", sym body)
        }

        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($arg: $type),*) -> $result {
            // SAFETY: the caller's own promises.
            unsafe { body(0.0, $($arg),*) }
        }
    };
}

#[allow(
    unused_variables,
    unused_unsafe,
    clippy::unnecessary_cast,
    clippy::redundant_closure,
    clippy::redundant_field_names,
    clippy::useless_conversion,
    reason = "generated"
)]
mod exports {
    use crate::argument::*;
    use crate::constants::*;
    use crate::handle::*;
    use crate::request::Form;
    use crate::{calls, entry};

    include!(concat!(env!("OUT_DIR"), "/exports.rs"));
}
