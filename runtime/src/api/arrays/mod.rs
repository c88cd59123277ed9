//! Arrays that are spread over ranks: grids, halos, parts that are not contiguous, and files.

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
