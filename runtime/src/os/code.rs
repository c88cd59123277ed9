//! Which of this process's files holds the code at an address. It reads no debug information.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::libc;

/// The file that holds the code at `address`, and the address that the file gives it.
pub fn locate(address: usize) -> Option<(PathBuf, usize)> {
    type Search = (usize, Option<(PathBuf, usize)>);

    unsafe extern "C" fn visit(
        module: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer that `locate` gave it.
        let (module, (address, found)) = unsafe { (&*module, &mut *search.cast::<Search>()) };
        // SAFETY: the record points to that many program headers, and to a C string.
        let (segments, name) = unsafe {
            let segments = std::slice::from_raw_parts(module.dlpi_phdr, module.dlpi_phnum.into());
            (segments, CStr::from_ptr(module.dlpi_name))
        };
        let offset = (*address as u64).wrapping_sub(module.dlpi_addr);
        let mut loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        if loaded.any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz) {
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), offset as usize));
        }
        found.is_some().into()
    }

    let mut search: Search = (address, None);
    // SAFETY: `visit` reads its last argument as a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    let (path, offset) = search.1?;
    let is_program = path.as_os_str().is_empty();
    let path = if is_program { std::env::current_exe() } else { std::path::absolute(path) };
    Some((path.ok()?, offset))
}
