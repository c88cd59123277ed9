//! `num_complex`'s numbers as elements, with the `num-complex` feature.

use num_complex::Complex;

use crate::{Element, NpyElement};

/// [`Sum`](crate::Sum) and [`Prod`](crate::Prod) are defined for them.
///
/// ```
/// # pcdp::testing::run(2, |world| {
/// let i = num_complex::Complex::new(0.0, 1.0);
/// assert_eq!(world.allreduce_value(i, pcdp::Prod)?, i * i);
/// # Ok(()) }).unwrap();
/// ```
impl Element for Complex<f64> {}
impl Element for Complex<f32> {}

impl NpyElement for Complex<f64> {
    const KIND: char = 'c';
    const NUMBER_BYTES: usize = size_of::<f64>();
}

impl NpyElement for Complex<f32> {
    const KIND: char = 'c';
    const NUMBER_BYTES: usize = size_of::<f32>();
}
