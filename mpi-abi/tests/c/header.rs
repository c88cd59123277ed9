//! What is made from `mpi.table` agrees with MPICH's header for the standard ABI, with the
//! library, and with the manual.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pcdp_test_support::{root, run};

use crate::mpicc;

const HEADER: &str = include_str!(concat!(env!("OUT_DIR"), "/mpi.h"));

/// MPICH 5's `mpi_abi.h`, if it is under `$MPICH_PREFIX` or where the benchmarks' peers go.
fn reference() -> Option<PathBuf> {
    let peers = || Some(env::home_dir()?.join(".cache/pcdp-peers/mpich"));
    let prefix = env::var_os("MPICH_PREFIX").map(PathBuf::from).or_else(peers);
    let header = prefix.map(|prefix| prefix.join("include/mpi_abi.h")).filter(|path| path.exists());
    if header.is_none() {
        eprintln!("skipped: set MPICH_PREFIX to an MPICH built with the standard ABI");
    }
    header
}

fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("MPI_") || word.starts_with("PMPI_")).collect()
}

fn prototypes() -> impl Iterator<Item = &'static str> {
    HEADER.lines().filter(|line| line.ends_with(" PCDP_NO_JUMP;"))
}

/// Compiles `program`, which includes `header`, and returns what it prints.
fn output(header: &Path, program: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("main.c"), program).unwrap();
    let flags = ["-std=c11", "-Werror", "main.c", "-o", "main", "-include"];
    run(mpicc().current_dir(&folder).args(flags).arg(header)).success();
    run(&mut Command::new(folder.path().join("main"))).success().stdout
}

#[test]
fn constants_and_layouts_are_those_of_mpich() {
    let Some(reference) = reference() else { return };
    let mut program = String::from("#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n");
    let mut print =
        |value: String| program += &format!("printf(\"{value} %ld\\n\", (long){value});\n");
    let is_constant = |name: &&str| **name == name.to_uppercase();
    for name in names(HEADER).into_iter().filter(is_constant) {
        if ["MPI_SOURCE", "MPI_TAG", "MPI_ERROR"].contains(&name) {
            print(format!("offsetof(MPI_Status, {name})"));
        } else {
            print(name.into());
            print(format!("sizeof({name})"));
        }
    }
    for name in ["MPI_Status", "MPI_Aint", "MPI_Count", "MPI_Offset", "MPI_Comm", "MPI_T_cb_safety"]
    {
        print(format!("sizeof({name})"));
        print(format!("_Alignof({name})"));
    }
    program += "}\n";
    let (ours, theirs) = (output("mpi.h".as_ref(), &program), output(&reference, &program));
    assert!(ours.lines().count() > 700);
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
fn functions_and_types_are_those_of_mpich() {
    let Some(reference) = reference() else { return };
    // C allows a second declaration only if it agrees with the first.
    let is_type =
        |line: &&str| line.starts_with("typedef") && line.ends_with(';') && !line.contains('{');
    let again: Vec<_> = HEADER.lines().filter(is_type).chain(prototypes()).collect();
    output(&reference, &(again.join("\n").replace(" PCDP_NO_JUMP", "") + "\nint main(void) {}\n"));

    let theirs = fs::read_to_string(reference).unwrap();
    let (ours, theirs) = (names(HEADER), names(&theirs));
    let private = |name: &&&str| name.contains("_ABI") || name.ends_with("MPI_T");
    let missing: Vec<_> =
        theirs.symmetric_difference(&ours).filter(|name| !private(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}

#[test]
fn every_declared_function_links() {
    let name = |line: &'static str| line.split([' ', '(']).nth(1).unwrap();
    let addresses: String =
        prototypes().map(|line| format!("(function *){},\n", name(line))).collect();
    let program = format!(
        "#include <stdio.h>\ntypedef void function(void);\nfunction *all[] = {{{addresses}}};\n\
         int main(void) {{ printf(\"%zu\", sizeof all / sizeof *all); }}\n"
    );
    assert_eq!(output("mpi.h".as_ref(), &program), prototypes().count().to_string());
}

#[test]
fn the_manual_lists_the_calls_of_the_table() {
    let list = concat!(env!("OUT_DIR"), "/calls.md");
    let manual = fs::read_to_string(root().join("docs/c.md")).unwrap();
    assert!(manual.contains(&fs::read_to_string(list).unwrap()), "copy {list} into docs/c.md");
}
