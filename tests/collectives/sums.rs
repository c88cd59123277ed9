//! Floating-point reductions that can be trusted.

use pcdp::testing::run;
use pcdp::{Max, Min, Sum};

#[test]
fn a_sum_of_doubles_has_the_same_bits_on_every_rank_at_every_length_and_in_every_form() {
    for size in [3, 6] {
        let sums = run(size, |world| {
            let mine = 0.1_f64.powi(world.rank() as i32 % 4) / (3 + world.rank()) as f64;
            let mut sums = vec![world.iallreduce(mine, Sum)?.wait()?.0];
            for length in [1, 1, 600, 40_000] {
                let all = world.allreduce_value(vec![mine; length], Sum)?;
                sums.extend([all[0], all[length - 1]]);
            }
            sums.extend(world.reduce_scatter(&[mine; 7], Sum)?);
            sums.push(world.allreduce_obj(mine, |left, right| left + right)?);
            Ok(sums)
        });
        let sums = sums.unwrap().concat();
        assert!(sums.iter().all(|sum| sum.to_bits() == sums[0].to_bits()), "{sums:?}");
    }
}

#[test]
fn one_rank_with_a_nan_makes_the_extremes_nan() {
    run(5, |world| {
        for diverged in 0..5 {
            let residual = if world.rank() == diverged { f64::NAN } else { world.rank() as f64 };
            assert!(world.allreduce_value(residual, Max)?.is_nan());
            assert!(world.allreduce_value([residual; 100], Min)?.iter().all(|it| it.is_nan()));
            assert_eq!(world.max_loc(residual, world.rank())?.1, diverged);
            assert_eq!(world.min_loc(residual, world.rank())?.1, diverged);
        }
        Ok(())
    })
    .unwrap();
}

#[test]
fn an_exact_sum_is_the_integer_sum_rounded_once_on_any_number_of_ranks() {
    let mut random = fastrand::Rng::with_seed(4);
    let cases = [-1074, -1040, -500, 0, 890].map(|scale| {
        let term = |_| i128::from(random.i64(-(1 << 53)..1 << 53)) << random.u32(..60);
        let whole: Vec<i128> = (0..3000).map(term).collect();
        let scaled = |it: i128| it as f64 * 2_f64.powi(scale / 2) * 2_f64.powi(scale / 2);
        (whole.iter().copied().map(scaled).collect::<Vec<_>>(), scaled(whole.iter().sum()))
    });
    for size in [1, 2, 7] {
        run(size, |world| {
            for (terms, expected) in &cases {
                assert_eq!(world.exact_sum(&terms[world.block(terms.len())])?, *expected);
            }
            Ok(())
        })
        .unwrap();
    }
}

#[test]
fn an_exact_sum_handles_ties_overflow_and_what_is_not_a_number() {
    let (max, half, least, infinity) =
        (f64::MAX, f64::EPSILON / 2.0, f64::from_bits(1), f64::INFINITY);
    let cases: [(&[f64], f64); 10] = [
        (&[], 0.0),
        (&[1.0, half], 1.0),
        (&[1.0, half, least], 1.0 + f64::EPSILON),
        (&[-1.0, -half, -least], -1.0 - f64::EPSILON),
        (&[max, max, -max, least], max),
        (&[max, least, -max], least),
        (&[-max; 5000], -infinity),
        (&[infinity, -max], infinity),
        (&[infinity, -infinity], f64::NAN),
        (&[1.0, f64::NAN], f64::NAN),
    ];
    run(2, |world| {
        for (terms, expected) in cases {
            let sum = world.exact_sum(&terms[world.block(terms.len())])?;
            assert_eq!(sum.to_bits(), expected.to_bits(), "{sum} is not {expected}");
        }
        Ok(())
    })
    .unwrap();
}
