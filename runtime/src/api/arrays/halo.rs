//! Filling the ghost cells round each rank's block from its neighbours' edges.

use std::array::from_fn;

use super::Grid;
use super::side::{Neighbor, Side};
use super::window::{Window, volume};
use crate::api::element::{bytes, bytes_mut, inbound, outbound};
use crate::raw::{Call, SendMode};
use crate::{Data, Item, Result};

/// A plan, and buffers, for exchanging the ghost cells of arrays of one shape. See [`Grid::halo`].
pub struct Halo<I, const N: usize> {
    sides: Vec<Side<I, N>>,
    grid: Grid<N>,
    shape: [usize; N],
    width: usize,
}

/// An exchange of ghost cells that is under way. See [`Halo::start`].
#[must_use = "the ghost cells are filled by `finish`"]
pub struct Exchange<'a, I, const N: usize>(&'a mut Halo<I, N>);

impl<const N: usize> Grid<N> {
    /// Plans the exchange for row-major arrays of this rank's `shape`, which counts `width` ghost
    /// cells at both ends of every axis. Ghost cells past an edge of the grid are never written.
    /// Every rank calls it. Its messages never meet the program's own.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let ring = world.cart([0], [true])?;
    /// let mut cells = [[0, 1, 2, 0], [0, 3, 4, 0]][ring.rank()];
    /// ring.halo::<i32>([4], 1)?.exchange(&mut cells)?;
    /// assert_eq!(cells, [[4, 1, 2, 3], [2, 3, 4, 1]][ring.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn halo<I: Item>(&self, shape: [usize; N], width: usize) -> Result<Halo<I, N>> {
        const { assert!(N <= 8, "a halo has at most 8 dimensions") };
        let raw = self.here("halo");
        let invalid = |cause| Err(self.group.invalid(&raw.call, format_args!("{shape:?} {cause}")));
        for (axis, length) in shape.into_iter().enumerate() {
            let sends = self.shift(axis, 1) != (None, None);
            let least = width.saturating_mul(if sends { 3 } else { 2 });
            if length < least {
                return invalid(format!(
                    "is too small: a halo of width {width} needs {least} on axis {axis}"
                ));
            }
        }
        if volume(&shape).and_then(|items| items.checked_mul(size_of::<I>())).is_none() {
            return invalid("is larger than any array".into());
        }
        let item = size_of::<I>();
        raw.agree_on("halo", &format!("a width of {width} and items of {item} bytes"))?;
        let grid = self.on(raw.dup()?);
        grid.compare_faces(raw.call, shape)?;
        Ok(Halo { sides: Vec::new(), grid, shape, width }.reaching(1))
    }

    /// Fails if this rank's `shape` does not fit that of the rank before it on some axis.
    fn compare_faces(&self, call: Call, shape: [usize; N]) -> Result<()> {
        let (raw, mut outcome) = (self.raw(call), Ok(()));
        for axis in 0..N {
            let ((before, after), mut theirs) = (self.shift(axis, 1), shape);
            let to = outbound::<usize>(after, 0, SendMode::Standard);
            raw.sendrecv(bytes(&shape), to, bytes_mut(&mut theirs), inbound::<usize>(before, 0))?;
            let fits = (0..N).all(|other| other == axis || shape[other] == theirs[other]);
            if let Some(before) = before.filter(|_| !fits) {
                let before = raw.world_rank(before)?;
                outcome = Err(raw.mismatch(format!(
                    "this has the shape {shape:?}, but rank {before} has {theirs:?}; \
                     neighbours on axis {axis} may differ only on that axis"
                )));
            }
        }
        outcome
    }
}

impl<I: Item, const N: usize> Halo<I, N> {
    /// Adds the neighbours that differ from this rank on up to so many `axes`.
    fn reaching(mut self, axes: usize) -> Self {
        let (shape, width, directions) = (self.shape, self.width, 3_u32.pow(N as u32));
        for direction in 0..directions {
            let steps: [isize; N] =
                from_fn(|axis| (direction / 3_u32.pow(axis as u32) % 3) as isize - 1);
            let wanted = (1..=axes).contains(&steps.iter().filter(|&&step| step != 0).count())
                && self.sides.iter().all(|side| side.neighbor.tag_out != direction);
            let Some(rank) = self.grid.neighbor(steps).filter(|_| wanted) else { continue };
            let layer = |depth: usize| {
                Window::whole(shape).within(from_fn(|axis| match steps[axis] {
                    -1 => depth..depth + width,
                    0 => width..shape[axis] - width,
                    _ => shape[axis] - depth - width..shape[axis] - depth,
                }))
            };
            let neighbor =
                Neighbor { rank, tag_out: direction, tag_in: directions - 1 - direction };
            self.sides.push(Side::new(&self.grid, neighbor, layer(width), layer(0)));
        }
        self
    }

    /// Also fills the corners, and in three dimensions the edges, from diagonal neighbours. All
    /// ranks must ask alike.
    ///
    /// ```
    /// # pcdp::testing::run(4, |world| {
    /// let torus = world.cart([2, 2], [true, true])?;
    /// let mut cells = [torus.rank(); 9];
    /// torus.halo::<usize>([3, 3], 1)?.with_corners().exchange(&mut cells)?;
    /// assert_eq!(cells[0], 3 - torus.rank());
    /// # Ok(()) }).unwrap();
    /// ```
    pub fn with_corners(self) -> Self {
        self.reaching(N)
    }

    /// Fills the ghost cells of `array`.
    #[track_caller]
    pub fn exchange<D: Data<Item = I> + ?Sized>(&mut self, array: &mut D) -> Result<()> {
        let call = Call::here("exchange");
        self.send(&call, array.items())?;
        self.receive(&call, array.items_mut())
    }

    /// Copies the edges of `array` and starts the exchange. The array is not borrowed, so the
    /// program can work on all that needs no ghost cell.
    ///
    /// ```
    /// # pcdp::testing::run(2, |world| {
    /// let line = world.cart([0], [false])?;
    /// let (mut halo, mut cells) = (line.halo::<f64>([3], 1)?, [0.0, 1.0, 0.0]);
    /// let exchange = halo.start(&cells)?;
    /// cells[1] = 5.0;
    /// exchange.finish(&mut cells)?;
    /// assert_eq!(cells, [[0.0, 5.0, 1.0], [1.0, 5.0, 0.0]][line.rank()]);
    /// # Ok(()) }).unwrap();
    /// ```
    #[track_caller]
    pub fn start<D: Data<Item = I> + ?Sized>(&mut self, array: &D) -> Result<Exchange<'_, I, N>> {
        self.send(&Call::here("start"), array.items())?;
        Ok(Exchange(self))
    }

    fn check(&self, call: &Call, array: &[I]) -> Result<()> {
        let (items, shape) = (array.len(), self.shape);
        if items == shape.iter().product() {
            return Ok(());
        }
        let cause = format_args!("the array has {items} items, but the halo's shape is {shape:?}");
        Err(self.grid.group.invalid(call, cause))
    }

    fn send(&mut self, call: &Call, array: &[I]) -> Result<()> {
        self.check(call, array)?;
        // An exchange that was never finished still has to end, or this one would get its cells.
        self.end(call, None)?;
        self.sides.iter_mut().try_for_each(|side| side.start(self.grid.raw(*call), array))
    }

    fn receive(&mut self, call: &Call, array: &mut [I]) -> Result<()> {
        self.check(call, array)?;
        self.end(call, Some(array))
    }

    fn end(&mut self, call: &Call, mut array: Option<&mut [I]>) -> Result<()> {
        for side in &mut self.sides {
            side.receive(self.grid.raw(*call), array.as_deref_mut())?;
        }
        self.sides.iter_mut().try_for_each(|side| side.await_send(call))
    }
}

impl<I: Item, const N: usize> Exchange<'_, I, N> {
    /// Waits for the neighbours' edges, and puts them in the ghost cells of `array`.
    #[track_caller]
    pub fn finish<D: Data<Item = I> + ?Sized>(self, array: &mut D) -> Result<()> {
        self.0.receive(&Call::here("finish"), array.items_mut())
    }
}
