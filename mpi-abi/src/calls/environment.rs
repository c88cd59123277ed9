//! Starting and ending, versions, time and memory.
#![allow(unsafe_code)]

use nix::libc;
use nix::time::{ClockId, clock_getres, clock_gettime};

use super::*;
use crate::job;
use crate::object::info::Info;
use crate::request::orphans;

pub fn init(call: Call, _argc: Out<i32>, _argv: Out<*mut *mut u8>) -> Result<()> {
    job::start(call, MPI_THREAD_SINGLE).map(drop)
}

pub fn init_thread(
    call: Call,
    _argc: Out<i32>,
    _argv: Out<*mut *mut u8>,
    required: i32,
    provided: Out<i32>,
) -> Result<()> {
    provided.set(job::start(call, required)?)
}

pub fn finalize(call: Call) -> Result<()> {
    for comm in [MPI_COMM_SELF, MPI_COMM_WORLD] {
        Comm::get(comm)?.attributes.clear(comm)?;
    }
    orphans::deliver_last(call)?;
    // The standard asks a program to complete its operations, but not to free its other objects.
    let is_operation = |noun: &str| [RequestHandle::NOUN, MessageHandle::NOUN].contains(&noun);
    let unfinished = leaks::remaining(is_operation).join(" never completed or freed; ");
    if !unfinished.is_empty() {
        return Err(
            Error::new(MPI_ERR_REQUEST, format!("{unfinished} never completed or freed")).fatal()
        );
    }
    let world = Comm::get(MPI_COMM_WORLD)?;
    for leak in leaks::remaining(|noun| !is_operation(noun)) {
        job::warn(&format!("warning: rank {}: {leak} never freed", world.rank));
    }
    job::end(call, &world);
    Ok(())
}

pub fn abort(call: Call, _: CommHandle, code: i32) -> Result<()> {
    // As `exit` does, but a failure never turns into success.
    job::abort(call, (code as u8).max((code != 0).into()))
}

pub fn initialized(_: Call, flag: Out<i32>) -> Result<()> {
    flag.set(job::has_started().into())
}

pub fn finalized(_: Call, flag: Out<i32>) -> Result<()> {
    flag.set(job::has_ended().into())
}

pub fn query_thread(_: Call, provided: Out<i32>) -> Result<()> {
    provided.set(job::level()?)
}

pub fn is_thread_main(_: Call, flag: Out<i32>) -> Result<()> {
    flag.set(job::is_main_thread()?.into())
}

pub fn get_version(_: Call, version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(MPI_VERSION).and(subversion.set(MPI_SUBVERSION))
}

pub fn abi_get_version(_: Call, version: Out<i32>, subversion: Out<i32>) -> Result<()> {
    version.set(MPI_ABI_VERSION).and(subversion.set(MPI_ABI_SUBVERSION))
}

pub fn get_library_version(_: Call, text: Out<u8>, length: Out<i32>) -> Result<()> {
    let version = concat!("pcdp ", env!("CARGO_PKG_VERSION"));
    length.set(text.set_text(version.as_bytes(), MPI_MAX_LIBRARY_VERSION_STRING)?)
}

pub fn abi_get_info(_: Call, info: Out<InfoHandle>) -> Result<()> {
    let sizes = ["mpi_aint_size", "mpi_count_size", "mpi_offset_size"];
    info.set(
        Info(sizes.map(|key| (key.into(), size_of::<i64>().to_string().into())).into())
            .register()?,
    )
}

/// The standard's answer for a library that knows no Fortran compiler.
pub fn abi_get_fortran_info(_: Call, info: Out<InfoHandle>) -> Result<()> {
    info.set(MPI_INFO_NULL)
}

pub fn get_processor_name(_: Call, name: Out<u8>, length: Out<i32>) -> Result<()> {
    let host = nix::unistd::gethostname()
        .map_err(|error| Error::new(MPI_ERR_OTHER, format!("no host name: {error}")))?;
    length.set(name.set_text(host.as_encoded_bytes(), MPI_MAX_PROCESSOR_NAME)?)
}

/// A rank is bound to no part of its host, so there is nothing to list.
pub fn get_hw_resource_info(_: Call, info: Out<InfoHandle>) -> Result<()> {
    info.set(Info::default().register()?)
}

fn seconds(time: nix::Result<nix::sys::time::TimeSpec>) -> f64 {
    time.map_or(f64::NAN, |time| time.tv_sec() as f64 + time.tv_nsec() as f64 * 1e-9)
}

pub fn wtime() -> f64 {
    seconds(clock_gettime(ClockId::CLOCK_MONOTONIC))
}

pub fn wtick() -> f64 {
    seconds(clock_getres(ClockId::CLOCK_MONOTONIC))
}

/// `name` is there only at the level that begins a region. Other levels are for other tools.
pub fn pcontrol(call: Call, level: i32, name: In<u8>) -> Result<()> {
    const PCDP_REGION_BEGIN: i32 = 0x7063_0001;
    const PCDP_REGION_END: i32 = 0x7063_0002;
    match (job::world(), level) {
        (Some(world), PCDP_REGION_BEGIN) => {
            world.raw(call).begin_region(&String::from_utf8_lossy(&name.text()?));
        }
        (Some(world), PCDP_REGION_END) => world.raw(call).end_region(),
        _ => {}
    }
    Ok(())
}

pub fn alloc_mem(_: Call, size: i64, info: InfoHandle, base: Address) -> Result<()> {
    ensure!(size >= 0, MPI_ERR_ARG, "the size is negative: {size}");
    let hints = Info::hints(info)?;
    let asked = hints
        .value(b"mpi_minimum_memory_alignment")
        .and_then(|text| str::from_utf8(text).ok()?.parse::<usize>().ok())
        .filter(|bytes| bytes.is_power_of_two());
    // If `baseptr` is null, this fails before there is memory to lose.
    base.set_pointer(0, &"baseptr")?;
    let mut memory = std::ptr::null_mut();
    // SAFETY: it only writes `memory`.
    let failure =
        unsafe { libc::posix_memalign(&mut memory, asked.unwrap_or(0).max(64), size as usize) };
    ensure!(failure == 0, MPI_ERR_NO_MEM, "cannot allocate {size} bytes");
    base.set_pointer(memory as usize, &"baseptr")
}

pub fn free_mem(_: Call, base: Address) -> Result<()> {
    // SAFETY: the standard binds the program to pass what `MPI_Alloc_mem` gave it.
    unsafe { libc::free(base.value() as *mut libc::c_void) };
    Ok(())
}
