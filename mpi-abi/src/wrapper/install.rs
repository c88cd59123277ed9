//! `mpicc --install PREFIX`: lays the products out as build systems expect an MPI to be.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use super::{Home, LIBRARY};

const PROGRAMS: [&str; 3] = ["mpicc", "mpicxx", "pcdprun"];
const OTHER_NAMES: [(&str, &str); 3] =
    [("mpic++", "mpicxx"), ("mpiexec", "pcdprun"), ("mpirun", "pcdprun")];

const PKG_CONFIG: &str = concat!(
    "prefix=${pcfiledir}/../..\n\
     includedir=${prefix}/include\n\
     libdir=${prefix}/lib\n\n\
     Name: pcdp\n\
     Description: The MPI 5.0 standard ABI on the pcdp runtime\n\
     Version: ",
    env!("CARGO_PKG_VERSION"),
    "\nCflags: -I${includedir}\n\
     Libs: -L${libdir} -Wl,-rpath,${libdir} -lmpi_abi\n"
);

pub fn install(from: &Home, prefix: &Path) -> io::Result<()> {
    let to = Home::under(prefix);
    let soname = format!("{LIBRARY}.1");
    let mut copies = vec![
        (from.include.join("mpi.h"), to.include.join("mpi.h")),
        (from.lib.join(LIBRARY), to.lib.join(&soname)),
    ];
    copies.extend(PROGRAMS.map(|name| (from.programs.join(name), to.programs.join(name))));
    if let Some((missing, _)) = copies.iter().find(|(source, _)| !source.exists()) {
        let missing = missing.display();
        return Err(io::Error::other(format!("{missing} is missing; run `cargo build --release`")));
    }
    for (source, target) in copies {
        place(&target, |draft| fs::copy(&source, draft).map(drop))?;
    }
    place(&to.lib.join(LIBRARY), |draft| symlink(&soname, draft))?;
    for (name, program) in OTHER_NAMES {
        place(&to.programs.join(name), |draft| symlink(program, draft))?;
    }
    place(&to.lib.join("pkgconfig/pcdp.pc"), |draft| fs::write(draft, PKG_CONFIG))?;
    println!("Installed under {}. Put {} on your PATH.", prefix.display(), to.programs.display());
    Ok(())
}

/// Makes a file beside `target` and renames it, so that running jobs keep the old one intact.
fn place(target: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = target.with_added_extension(std::process::id().to_string());
    fs::create_dir_all(target.parent().unwrap_or(target))
        .and_then(|()| make(&draft))
        .and_then(|()| fs::rename(&draft, target))
        .map_err(|error| io::Error::other(format!("cannot write {}: {error}", target.display())))
}
