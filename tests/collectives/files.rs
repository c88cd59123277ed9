//! Distributed arrays as `.npy` files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use pcdp::testing::run;
use pcdp::{Comm, Error, Result};

/// A file of version 1 with this dictionary, padded as NumPy does.
fn npy(dictionary: &str, data: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{dictionary:117}\n").as_bytes(), data].concat()
}

/// The message of each rank's error. Every rank must have one, and go on working.
fn errors<T>(size: usize, call: impl Fn(&Comm) -> Result<T> + Sync) -> String {
    let causes = run(size, |world| {
        let Err(Error::Io(error)) = call(&world) else {
            panic!("rank {} has no error", world.rank())
        };
        world.barrier().map(|()| error.to_string())
    });
    let causes: Vec<_> =
        causes.unwrap().iter().map(|it| it.split_once(", ").unwrap().1.to_owned()).collect();
    assert!(
        causes.iter().all(|cause| *cause == causes[0] && cause.contains(file!())),
        "{causes:?}"
    );
    causes[0].clone()
}

fn write_ones(path: &Path, length: usize) {
    run(2, |world| world.write_npy(path, [length], &vec![1_u8; world.block(length).len()]))
        .unwrap();
}

#[test]
fn an_array_written_from_a_grid_is_numpys_format_and_reads_back_on_other_numbers_of_ranks() {
    let directory = tempfile::tempdir().unwrap();
    let (path, shape) = (directory.path().join("a.npy"), [5, 2, 3]);
    let values = |[a, b, c]: [std::ops::Range<usize>; 3]| {
        let all = (0..30).filter(|at| {
            a.contains(&(at / 6)) && b.contains(&(at / 3 % 2)) && c.contains(&(at % 3))
        });
        all.map(|at| at as i16).collect::<Vec<_>>()
    };
    run(6, |world| {
        let grid = world.cart([2, 1, 3], [false; 3])?;
        grid.write_npy(&path, shape, &values(grid.block(shape)))
    })
    .unwrap();
    let data: Vec<u8> = (0..30_i16).flat_map(i16::to_le_bytes).collect();
    let dictionary = "{'descr': '<i2', 'fortran_order': False, 'shape': (5, 2, 3), }";
    assert_eq!(fs::read(&path).unwrap(), npy(dictionary, &data));

    for size in [1, 4, 7] {
        run(size, |world| {
            assert_eq!(world.read_npy(&path)?, (values([world.block(5), 0..2, 0..3]), shape));
            let grid = world.cart([1, 0, 0], [false; 3])?;
            assert_eq!(grid.read_npy(&path)?, (values(grid.block(shape)), shape));
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn ranks_may_write_any_number_of_rows_or_none() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    run(3, |world| {
        world.write_npy(&path, [0, 4], &[0_f32; 0])?;
        assert_eq!(world.read_npy::<f32, 2>(&path)?, (vec![], [0, 4]));
        world.write_npy(&path, [3, 2], &vec![world.rank(); 2 * world.rank()])?;
        assert_eq!(world.read_npy::<usize, 2>(&path)?.0, [[1, 2, 2][world.rank()]; 2]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_file_in_fortran_order_and_the_other_byte_order_reads_the_same() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    let data: Vec<u8> = [1, 3, 5, 2, 4, 6].into_iter().flat_map(u32::to_be_bytes).collect();
    fs::write(&path, npy(r#"{"shape":(3L,2L),"descr":">u4","fortran_order":True}"#, &data))
        .unwrap();
    let rows = run(2, |world| Ok(world.read_npy::<u32, 2>(&path)?.0));
    assert_eq!(rows.unwrap(), [vec![1, 2, 3, 4], vec![5, 6]]);
}

#[test]
fn a_damaged_or_mismatched_file_is_the_same_error_on_every_rank() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    let file = |descr: &str, shape: &str, bytes| {
        npy(
            &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"),
            &vec![0; bytes],
        )
    };
    assert!(errors(3, |world| world.read_npy::<f64, 1>(&path)).contains("No such file"));
    for (bytes, cause) in [
        (vec![], "ends inside its header"),
        (file("'<f8'", "(3,)", 24)[..50].to_vec(), "ends inside its header"),
        (b"x,y\n1,2\n3,4\n".to_vec(), "not a .npy file"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "claims 4294967295 bytes"),
        (file("'<f8'", "(3,)", 23), "23 bytes of data"),
        (file("'<f8'", "(3,)", 32), "32 bytes of data"),
        (file("'<f8'", "(2305843009213693955,)", 24), "24 bytes of data"),
        (file("'<f8'", "(-3,)", 24), "damaged"),
        (file("[('x', '<f8')]", "(3,)", 24), "plain numbers"),
        (file("'<i8'", "(3,)", 24), "type i8, but f64 is f8"),
        (file("'<f8'", "(3, 1)", 24), "shape is [3, 1]"),
    ] {
        fs::write(&path, bytes).unwrap();
        let error = errors(3, |world| world.read_npy::<f64, 1>(&path));
        assert!(error.contains(cause) && error.contains("a.npy"), "{error}");
    }
}

#[test]
fn a_write_that_fails_on_any_rank_fails_on_all_and_leaves_only_the_old_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.npy");
    write_ones(&path, 3);
    let old = fs::read(&path).unwrap();

    let uneven =
        errors(2, |world| world.write_npy(&path, [2, 2], &vec![0_u8; 1 + 2 * world.rank()]));
    assert!(uneven.contains("not whole rows"), "{uneven}");
    let short = errors(2, |world| world.cart([0], [false])?.write_npy(&path, [3], &[0_u8; 2]));
    assert!(short.contains("rank 1 cannot write"), "{short}");
    let differ = errors(2, |world| world.write_npy(&path, [[2, 1], [1, 2]][world.rank()], &0_u8));
    assert!(differ.contains("[1, 2]") && differ.contains("[2, 1]"), "{differ}");
    errors(2, |world| world.write_npy(directory.path().join("missing/a.npy"), [2], &0_u8));
    errors(2, |world| world.write_npy(directory.path(), [2], &0_u8));

    assert_eq!(fs::read(&path).unwrap(), old);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_new_file_replaces_the_old_in_one_step_and_keeps_its_links_and_permissions() {
    let directory = tempfile::tempdir().unwrap();
    let (path, link) = (directory.path().join("a.npy"), directory.path().join("link.npy"));
    write_ones(&path, 3);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    let reader = fs::File::open(&path).unwrap();

    write_ones(&link, 5);
    let (old, new) = (reader.metadata().unwrap(), fs::metadata(&path).unwrap());
    assert_eq!((old.len(), new.len(), new.permissions().mode() & 0o777), (131, 133, 0o600));
    assert!(link.is_symlink());
}
