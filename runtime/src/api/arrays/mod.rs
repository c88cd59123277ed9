//! Arrays that are spread over ranks: grids, halos, parts that are not contiguous, and files.
//! Only here is data packed; the layers below see plain runs of bytes.

mod grid;
mod halo;
#[cfg(feature = "ndarray")]
mod ndarray;
mod npy;
mod side;
mod strided;
mod view;
mod window;

pub use grid::Grid;
pub use halo::{Exchange, Halo};
pub use npy::NpyElement;
pub use strided::{Strided, StridedMut};
pub use view::View;

/// Data this large that two ranks of one host exchange is packed straight into shared memory, and
/// unpacked from there. That saves two copies of four, and costs a block's allocation.
const HAND_OVER_BYTES: usize = 8 << 10;
