//! Makes `mpi.h`, the entry points and the manual's list of calls from `mpi.table`.

mod bindings;
mod header;
mod manual;
mod table;

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=mpi.table");
    let table = table::parse(&fs::read_to_string("mpi.table")?);
    let header = header::write(&table);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    fs::write(out.join("mpi.h"), &header)?;
    fs::write(out.join("constants.rs"), bindings::constants(&table))?;
    fs::write(out.join("exports.rs"), bindings::exports(&table))?;
    fs::write(out.join("calls.md"), manual::write(&table))?;

    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libmpi_abi.so.1");
        // The runtime's background thread must outlive a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    // OUT_DIR is target/<profile>/build/<package>/out.
    out.ancestors().nth(3).map_or(Ok(()), |products| furnish(products, &header))
}

/// Adds what Cargo cannot to the folder of its products: the header, and the name under which the
/// dynamic linker looks for the library.
fn furnish(products: &Path, header: &str) -> io::Result<()> {
    fs::create_dir_all(products.join("include"))?;
    fs::write(products.join("include/mpi.h"), header)?;
    match std::os::unix::fs::symlink("libmpi_abi.so", products.join("libmpi_abi.so.1")) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}
