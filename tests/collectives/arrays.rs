//! Grids, halos and views.

use std::array::from_fn;

use pcdp::View;
use pcdp::testing::{Job, run};

/// Every index of an array of `shape`, in row-major order.
fn indexes<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let stride = move |axis: usize| shape[axis + 1..].iter().product::<usize>();
    (0..shape.iter().product())
        .map(move |at: usize| from_fn(|axis| at / stride(axis) % shape[axis]))
}

/// Each cell holds its own global coordinates, so a ghost cell shows where it came from.
fn check_halo<const N: usize>(dims: [usize; N], periodic: [bool; N], width: usize, corners: bool) {
    const SIDE: usize = 7;
    const UNTOUCHED: usize = 99;
    let program = |world: pcdp::Comm| {
        let grid = world.cart(dims, periodic)?;
        let block = grid.block([SIDE; N]);
        let shape = block.clone().map(|range| range.len() + 2 * width);
        let cell = |at: [usize; N], reach: usize| {
            let outside =
                (0..N).filter(|&it| !(width..shape[it] - width).contains(&at[it])).count();
            let global: [usize; N] = from_fn(|axis| SIDE + block[axis].start + at[axis] - width);
            let exists = (0..N).all(|axis| periodic[axis] || global[axis] / SIDE == 1);
            if exists && outside <= reach { global.map(|at| at % SIDE) } else { [UNTOUCHED; N] }
        };
        let array = |reach| indexes(shape).map(|at| cell(at, reach)).collect::<Vec<_>>();

        let halo = grid.halo::<[usize; N]>(shape, width)?;
        let mut halo = if corners { halo.with_corners() } else { halo };
        // One that is given up must not leave its cells for the next.
        drop(halo.start(&vec![[0; N]; array(0).len()])?);
        let mut cells = array(0);
        halo.start(&cells)?.finish(&mut cells)?;
        assert_eq!(cells, array(if corners { N } else { 1 }), "{dims:?} {periodic:?}");
        Ok(())
    };
    for strict in [true, false] {
        Job::new(dims.iter().product()).strict(strict).run(program).unwrap();
    }
}

#[test]
fn a_halo_fills_just_its_ghost_cells_even_on_periodic_grids_one_or_two_ranks_wide() {
    for (width, corners) in [(1, false), (2, true), (0, true)] {
        for ranks in 1..=3 {
            check_halo([ranks], [true], width, corners);
            check_halo([ranks], [false], width, corners);
            check_halo([2, ranks], [ranks == 2, true], width, corners);
        }
        check_halo([1, 2, 3], [true, true, false], width, corners);
        check_halo([2, 2, 2], [false; 3], width, corners);
    }
}

#[test]
fn shifts_wrap_on_periodic_axes_and_end_on_others() {
    run(6, |world| {
        let grid = world.cart([2, 3], [false, true])?;
        let [row, column] = grid.coords();
        assert_eq!(grid.shift(0, 1), [(None, Some(3 + column)), (Some(column), None)][row]);
        let along = |steps| Some(3 * row + (column + steps) % 3);
        assert_eq!(grid.shift(1, -4), (along(1), along(2)));
        assert_eq!(grid.shift(0, isize::MIN), (None, None));
        assert_eq!(grid.sub([true, false])?.allgather(&world.rank())?, [column, 3 + column]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn blocks_cover_a_range_and_each_index_has_its_owner() {
    run(4, |world| {
        for length in 0..10 {
            let mine: Vec<usize> = world.block(length).collect();
            assert!(mine.iter().all(|&index| world.owner(length, index) == world.rank()));
            assert!(world.allgatherv(&mine)?.into_vec().into_iter().eq(0..length));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn any_box_of_an_array_goes_out_and_comes_in_at_just_its_own_places() {
    run(1, |world| {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let shape: [usize; 3] = from_fn(|_| random.usize(1..5));
            let ranges = shape.map(|length| {
                let (a, b) = (random.usize(..length), random.usize(..=length));
                if random.bool() { 0..length } else { a.min(b)..a.max(b) }
            });
            let (axis, step) = (random.usize(..3), random.usize(1..4));
            let holds = |at: &[usize; 3]| {
                (0..3).all(|it| ranges[it].contains(&at[it]))
                    && (at[axis] - ranges[axis].start).is_multiple_of(step)
            };
            let (source, mut target): (Vec<_>, Vec<_>) =
                indexes(shape).map(|at| (at, [9; 3])).unzip();
            let from = View::new(&source, shape).slice(ranges.clone()).step_by(axis, step);
            assert!(from.to_vec().into_iter().eq(indexes(shape).filter(holds)));

            let mut into =
                View::new_mut(&mut target, shape).slice(ranges.clone()).step_by(axis, step);
            world.sendrecv_view(&from, 0, 0, &mut into, 0, 0)?;
            assert!(indexes(shape).map(|at| if holds(&at) { at } else { [9; 3] }).eq(target));
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn a_short_message_fills_the_start_of_a_view_and_a_long_one_changes_nothing() {
    run(1, |world| {
        let mut matrix = [0; 6];
        let mut column = View::new_mut(&mut matrix, [3, 2]).at(1, 1);
        assert_eq!(world.sendrecv_view(&[7, 8], 0, 0, &mut column, 0, 0)?.count, 2);
        let error = world.sendrecv_view(&[1; 4], 0, 0, &mut column, 0, 0).unwrap_err();
        assert!(matches!(error, pcdp::Error::Truncated(_)), "{error}");
        assert_eq!(matrix, [0, 7, 0, 8, 0, 0]);
        Ok(())
    })
    .unwrap();
}

#[test]
fn large_faces_arrive_whether_or_not_shared_memory_has_room_for_them() {
    const WIDTH: usize = 40_000;
    for limit in ["1G", "1M"] {
        let job = pcdp_test_support::Job::new(3).flags(["--shared-limit", limit]).run(|| {
            let ring = pcdp::init()?.cart([3, 1], [true, false])?;
            let (mut halo, me) = (ring.halo::<usize>([3, WIDTH + 2], 1)?, ring.rank());
            for step in 0..4 {
                let mut cells = vec![10 * step + me; 3 * (WIDTH + 2)];
                drop(halo.start(&vec![0; cells.len()])?);
                halo.exchange(&mut cells)?;
                for (row, from) in cells.chunks(WIDTH + 2).zip([(me + 2) % 3, me, (me + 1) % 3]) {
                    assert!(row[1..=WIDTH] == [10 * step + from; WIDTH]);
                }
            }
            Ok(())
        });
        job.success();
    }
}

#[test]
fn an_exchange_ends_once_the_neighbour_has_started_even_with_no_room_to_buffer() {
    for width in [4, 400_000] {
        let job = pcdp_test_support::Job::new(2);
        let outcome = job.flags(["--shared-limit", "1M", "--buffer-limit", "1"]).run(|| {
            let line = pcdp::init()?.cart([2, 1], [false; 2])?;
            let (mut halo, me) = (line.halo::<usize>([3, width], 1)?, line.rank());
            let mut cells = vec![me; 3 * width];
            let exchange = halo.start(&cells)?;
            if me == 0 {
                exchange.finish(&mut cells)?;
                line.barrier()?;
            } else {
                line.barrier()?;
                exchange.finish(&mut cells)?;
            }
            assert_eq!([cells[1], cells[2 * width + 1]], [0, 1]);
            Ok(())
        });
        outcome.success();
    }
}

#[test]
fn two_ranks_swap_large_columns_of_any_lengths_with_views_or_slices() {
    const ROWS: usize = 5000;
    let outcome = Job::new(2).strict(false).run(|world| {
        let (me, other) = (world.rank(), 1 - world.rank());
        let source: Vec<usize> = (0..2 * ROWS).map(|at| at + me).collect();
        let column = |rows| View::new(&source, [ROWS, 2]).slice([0..rows, 0..1]);
        for (rows, room) in [(ROWS, ROWS), (ROWS - 1, ROWS), (ROWS, ROWS - 1)] {
            let mut target = vec![0; 2 * ROWS];
            let mut into = View::new_mut(&mut target, [ROWS, 2]).slice([0..room, 1..2]);
            let count = match world.sendrecv_view(&column(rows), other, 0, &mut into, other, 0) {
                Err(pcdp::Error::Truncated(_)) if rows > room => 0,
                status => status?.count,
            };
            assert_eq!(count, if rows > room { 0 } else { rows });
            let row = |row| [0, if row < count { 2 * row + other } else { 0 }];
            assert!(target.into_iter().eq((0..ROWS).flat_map(row)));
        }

        let mut target = vec![0; 2 * ROWS];
        if me == 0 {
            let mut into = View::new_mut(&mut target, [ROWS, 2]).at(1, 0);
            world.sendrecv_view(&column(ROWS), 1, 0, &mut into, 1, 0)?;
            assert_eq!(into.to_vec(), column(ROWS).to_vec());
        } else {
            let count = world.recv(&mut target, 0, 0)?.count;
            world.send(&target[..count], 0, 0)?;
        }
        Ok(())
    });
    outcome.unwrap();
}
