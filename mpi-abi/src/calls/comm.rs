//! Calls that examine, make, name and free communicators.

use std::cell::Cell;

use super::*;
use crate::job;
use crate::object::comm::{COMMS, check_tag};
use crate::object::group::Group;
use crate::object::info::Info;
use crate::request::stage::Stage;
use crate::request::{Kind, Operation, Request};

/// Any thread may ask at any level, since programs commonly do and no harm can come of it.
pub fn comm_rank(_: Call, comm: CommHandle, rank: Out<i32>) -> Result<()> {
    job::level()?;
    rank.set(Comm::get(comm)?.rank as i32)
}

pub fn comm_size(_: Call, comm: CommHandle, size: Out<i32>) -> Result<()> {
    job::level()?;
    size.set(Comm::get(comm)?.size as i32)
}

pub fn comm_group(call: Call, comm: CommHandle, group: Out<GroupHandle>) -> Result<()> {
    group.set(Comm::get(comm)?.group(call).clone().register(call)?)
}

pub fn comm_compare(call: Call, a: CommHandle, b: CommHandle, result: Out<i32>) -> Result<()> {
    let groups = Comm::get(a)?.group(call).compare(Comm::get(b)?.group(call));
    result.set(if groups == MPI_IDENT && a != b { MPI_CONGRUENT } else { groups })
}

pub fn comm_test_inter(_: Call, comm: CommHandle, flag: Out<i32>) -> Result<()> {
    Comm::get(comm)?;
    flag.set(0)
}

pub fn comm_get_parent(_: Call, parent: Out<CommHandle>) -> Result<()> {
    parent.set(MPI_COMM_NULL)
}

pub fn comm_dup(call: Call, comm: CommHandle, new: Out<CommHandle>) -> Result<()> {
    comm_dup_with_info(call, comm, MPI_INFO_NULL, new)
}

/// Gives the duplicate of `handle` its topology and attributes.
fn furnish(call: Call, handle: CommHandle, copy: pcdp::Comm, new: &Cell<CommHandle>) -> Result<()> {
    let comm = Comm::share(handle)?;
    new.set(comm.adopt(call, Some(copy), comm.topology.clone())?);
    comm.attributes.copy_to(handle, &Comm::share(new.get())?.attributes)
}

pub fn comm_dup_with_info(
    call: Call,
    comm: CommHandle,
    info: InfoHandle,
    new: Out<CommHandle>,
) -> Result<()> {
    let (new, _) = (new.cell()?, Info::hints(info)?);
    furnish(call, comm, Comm::get(comm)?.raw(call).dup()?, new)
}

pub fn comm_idup(
    call: Call,
    comm: CommHandle,
    new: Out<CommHandle>,
    request: Out<RequestHandle>,
) -> Result<()> {
    comm_idup_with_info(call, comm, MPI_INFO_NULL, new, request)
}

pub fn comm_idup_with_info(
    call: Call,
    comm: CommHandle,
    info: InfoHandle,
    new: Out<CommHandle>,
    request: Out<RequestHandle>,
) -> Result<()> {
    let (new, _) = (new.cell()?, Info::hints(info)?);
    Request::immediate(call, comm, request, || {
        let (copy, agreement) = Comm::get(comm)?.raw(call).dup_at_once()?;
        furnish(call, comm, copy, new)?;
        Ok(Operation::new(agreement, Stage::pending(), Kind::Collective))
    })
}

pub fn comm_split(
    call: Call,
    comm: CommHandle,
    color: i32,
    key: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    ensure!(color >= 0 || color == MPI_UNDEFINED, MPI_ERR_ARG, "the color is negative: {color}");
    new.cell()?.set(Comm::get(comm)?.split(call, (color >= 0).then_some(color), key, None)?);
    Ok(())
}

pub fn comm_split_type(
    call: Call,
    handle: CommHandle,
    kind: i32,
    key: i32,
    info: InfoHandle,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, hints) = (Comm::get(handle)?, Info::hints(info)?);
    let by_host = match kind {
        MPI_COMM_TYPE_SHARED => true,
        MPI_COMM_TYPE_HW_GUIDED | MPI_COMM_TYPE_RESOURCE_GUIDED => {
            hints.value(b"mpi_hw_resource_type") == Some(b"mpi_shared_memory")
        }
        MPI_COMM_TYPE_HW_UNGUIDED | MPI_UNDEFINED => false,
        _ => return fail!(MPI_ERR_ARG, "{kind} is no way to split a communicator"),
    };
    let color = if by_host { comm.raw(call).host_of(comm.rank)? as i32 } else { MPI_UNDEFINED };
    comm_split(call, handle, color, key, new)
}

/// The ranks that the members of `group` have in `comm`.
fn ranks_in(call: Call, comm: &Comm, group: GroupHandle) -> Result<Vec<usize>> {
    let rank = |member: &usize| match comm.group(call).position(*member) {
        Some(rank) => Ok(rank),
        None => fail!(
            MPI_ERR_GROUP,
            "the group has world rank {member}, which the communicator has not"
        ),
    };
    Group::get(group)?.members.iter().map(rank).collect()
}

pub fn comm_create(
    call: Call,
    comm: CommHandle,
    group: GroupHandle,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new) = (Comm::get(comm)?, new.cell()?);
    let made = comm.raw(call).subset(&ranks_in(call, &comm, group)?)?;
    new.set(comm.adopt(call, made, None)?);
    Ok(())
}

pub fn comm_create_group(
    call: Call,
    comm: CommHandle,
    group: GroupHandle,
    tag: i32,
    new: Out<CommHandle>,
) -> Result<()> {
    let (comm, new) = (Comm::get(comm)?, new.cell()?);
    let (ranks, tag) = (ranks_in(call, &comm, group)?, check_tag(tag)?);
    let made = comm.raw(call).subset_among(&ranks, tag)?;
    new.set(comm.adopt(call, made, None)?);
    Ok(())
}

pub fn comm_free(_: Call, comm: Out<CommHandle>) -> Result<()> {
    let handle = comm.get()?;
    let freed = COMMS.get(handle).and_then(|comm| comm.attributes.clear(handle));
    freed.map_err(|error| error.on(handle))?;
    COMMS.remove(handle)?;
    comm.set(MPI_COMM_NULL)
}

pub fn comm_set_name(call: Call, comm: CommHandle, name: In<u8>) -> Result<()> {
    let (comm, name) = (Comm::get(comm)?, name.text()?);
    comm.raw(call).set_name(&String::from_utf8_lossy(&name));
    *comm.name.lock() = name;
    Ok(())
}

pub fn comm_get_name(_: Call, comm: CommHandle, name: Out<u8>, length: Out<i32>) -> Result<()> {
    let text = match comm {
        MPI_COMM_NULL => "MPI_COMM_NULL".into(),
        _ => Comm::get(comm)?.name.lock().clone(),
    };
    length.set(name.set_text(&text, MPI_MAX_OBJECT_NAME)?)
}

/// No hint changes what a communicator does.
pub fn comm_set_info(_: Call, comm: CommHandle, info: InfoHandle) -> Result<()> {
    Comm::get(comm).and(Info::hints(info)).map(drop)
}

/// The hints in use, which are none.
pub fn comm_get_info(_: Call, comm: CommHandle, info: Out<InfoHandle>) -> Result<()> {
    Comm::get(comm)?;
    info.set(Info::default().register()?)
}
