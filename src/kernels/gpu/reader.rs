//! Reads a map as an [`Input`] describes it, and sends a gradient back the same way.

use cubecl::prelude::*;
use cubecl::std::FastDivmod;

use super::memory::{Buffer, Gpu, Pixels, width};
use super::norm::{MEAN, SCALE, SHIFT};
use super::spread::{Grid, Spread, spread, zeros};
use crate::kernels::Input;

/// This thread's channels of `activation(affine(map)) · gate`.
#[derive(CubeType, CubeLaunch)]
struct Reading<N: Size> {
    map: Box<[Vector<f32, N>]>,
    pitch: usize,
    affine: ComptimeOption<Box<[Vector<f32, N>]>>,
    slope: f32,
    cap: f32,
    gate: ComptimeOption<Box<[Vector<f32, N>]>>,
    pixels: FastDivmod<usize>,
}

#[cube]
impl<N: Size> Reading<N> {
    fn term(&self, spread: &Spread, #[comptime] row: usize) -> Vector<f32, N> {
        #[comptime]
        match &self.affine {
            ComptimeOption::Some(affine) => affine[row * spread.vectors + spread.column()],
            ComptimeOption::None => Vector::new(comptime![f32::from(row == SCALE)]),
        }
    }

    fn centred(&self, spread: &Spread, pixel: usize) -> Vector<f32, N> {
        self.map[pixel * self.pitch + spread.column()] - self.term(spread, MEAN)
    }

    fn linear(&self, spread: &Spread, pixel: usize) -> Vector<f32, N> {
        self.centred(spread, pixel) * self.term(spread, SCALE) + self.term(spread, SHIFT)
    }

    fn active(&self, spread: &Spread, pixel: usize) -> Vector<f32, N> {
        let (value, cap) = (self.linear(spread, pixel), Vector::new(self.cap));
        let value = max(value, value * Vector::new(self.slope));
        // Unlike `min`, this keeps a NaN.
        select_many(value.greater_than(&cap), cap, value)
    }

    fn gated(&self, spread: &Spread, pixel: usize, value: Vector<f32, N>) -> Vector<f32, N> {
        #[comptime]
        match &self.gate {
            ComptimeOption::Some(gate) => {
                value * gate[self.pixels.div(pixel) * spread.vectors + spread.column()]
            }
            ComptimeOption::None => value,
        }
    }

    /// The gradient of the affine map's result.
    fn gradient(&self, spread: &Spread, pixel: usize, outer: Vector<f32, N>) -> Vector<f32, N> {
        let (value, zero) = (self.linear(spread, pixel), Vector::new(0.0f32));
        let outer = self.gated(spread, pixel, outer);
        let above = select_many(value.less_than(&Vector::new(self.cap)), outer, zero);
        select_many(
            value.greater_than(&zero),
            above,
            outer * Vector::new(self.slope),
        )
    }
}

#[cube]
fn put<N: Size>(
    to: &mut [Vector<f32, N>],
    at: usize,
    value: Vector<f32, N>,
    #[comptime] add: bool,
) {
    if add {
        to[at] += value;
    } else {
        to[at] = value;
    }
}

#[cube(launch_unchecked)]
fn read<N: Size>(
    spread: Spread,
    reading: Reading<N>,
    output: &mut [Vector<f32, N>],
    pitch: usize,
    #[comptime] add: bool,
) {
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let value = reading.gated(&spread, pixel, reading.active(&spread, pixel));
        put(output, pixel * pitch + spread.column(), value, add);
    }
}

/// The gate's gradient. The table is one image, and each part another.
#[cube(launch_unchecked)]
fn weigh<N: Size>(
    spread: Spread,
    reading: Reading<N>,
    outer: &[Vector<f32, N>],
    pitch: usize,
    gate: &mut [Vector<f32, N>],
    #[comptime] add: bool,
) {
    let (image, column) = (CUBE_POS_Y as usize, spread.column());
    let mut sums = zeros::<N>(1usize);
    for place in range_stepped(spread.lane(), spread.rows, spread.down()) {
        let pixel = image * spread.rows + place;
        sums[0] += reading.active(&spread, pixel) * outer[pixel * pitch + column];
    }
    spread.add_up(&mut sums, 1usize);
    if spread.leads() {
        put(gate, image * spread.vectors + column, sums[0], add);
    }
}

/// The sums that [`Gpu::learn`] needs.
#[cube(launch_unchecked)]
fn measure<N: Size>(
    spread: Spread,
    reading: Reading<N>,
    outer: &[Vector<f32, N>],
    pitch: usize,
    parts: &mut [Vector<f32, N>],
) {
    let mut sums = zeros::<N>(2usize);
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let gradient = reading.gradient(&spread, pixel, outer[pixel * pitch + spread.column()]);
        sums[0] += gradient;
        sums[1] += gradient * reading.centred(&spread, pixel);
    }
    spread.write_part(&mut sums, parts, 2usize);
}

#[cube(launch_unchecked)]
fn send<N: Size>(
    spread: Spread,
    reading: Reading<N>,
    outer: &[Vector<f32, N>],
    pitch: usize,
    correction: ComptimeOption<&[Vector<f32, N>]>,
    inner: &mut [Vector<f32, N>],
    #[comptime] add: bool,
) {
    let column = spread.column();
    for pixel in range_stepped(spread.first(), spread.rows, spread.step()) {
        let mut gradient = reading.gradient(&spread, pixel, outer[pixel * pitch + column]);
        #[comptime]
        if let ComptimeOption::Some(correction) = correction {
            let slope = correction[spread.vectors + column];
            gradient -= correction[column] + slope * reading.centred(&spread, pixel);
            gradient *= reading.term(&spread, SCALE);
        }
        put(inner, pixel * reading.pitch + column, gradient, add);
    }
}

/// An input, with the buffers that it reads.
pub(super) struct Reader {
    pub input: Input,
    pub images: usize,
    pub map: Pixels,
    pub affine: Option<Buffer>,
    pub gate: Option<Buffer>,
}

/// A gradient's buffer, and whether it holds anything yet.
pub(super) type Target = (Buffer, bool);

impl Reader {
    /// Whether reading gives the whole map as it is.
    pub fn is_direct(&self) -> bool {
        self.input.is_plain() && self.map.pitch == self.input.shape.channels
    }

    pub fn read(&self, gpu: &Gpu, to: &Pixels, add: bool) {
        let grid = self.grid(gpu, self.images, to);
        spread!(
            read,
            gpu,
            grid,
            self.arg(grid),
            to.values.arg(),
            to.pitch / grid.width,
            add
        );
    }

    /// Sends the gradient of what was read to the `weights`' gradient, the gate's and the map's.
    pub fn backward(
        &self,
        gpu: &Gpu,
        outer: &Pixels,
        weights: &Buffer,
        gate: Option<Target>,
        map: Option<Target>,
    ) {
        let grid = self.grid(gpu, self.images, outer);
        let (values, pitch) = (&outer.values, outer.pitch / grid.width);
        if let Some((gate, add)) = gate {
            let grid = self.grid(gpu, 1, outer).with_parts(self.images);
            spread!(
                weigh,
                gpu,
                grid,
                self.arg(grid),
                values.arg(),
                pitch,
                gate.arg(),
                add
            );
        }
        let correction = self.affine.as_ref().and_then(|affine| {
            let shape = self.input.shape;
            let parts = gpu.take(grid.parts * 2 * shape.channels);
            spread!(
                measure,
                gpu,
                grid,
                self.arg(grid),
                values.arg(),
                pitch,
                parts.arg()
            );
            gpu.learn(
                &self.input,
                affine,
                &parts,
                self.images * shape.pixels(),
                weights,
            )
        });
        if let Some((map, add)) = map {
            let correction = correction.as_ref().map(Buffer::arg).into();
            spread!(
                send,
                gpu,
                grid,
                self.arg(grid),
                values.arg(),
                pitch,
                correction,
                map.arg(),
                add
            );
        }
    }

    /// The grid for so many images of the map, beside another.
    fn grid(&self, gpu: &Gpu, images: usize, other: &Pixels) -> Grid {
        let shape = self.input.shape;
        let width = width(
            [&other.values],
            &[shape.channels, self.map.pitch, other.pitch],
        );
        Grid::new(gpu, images * shape.pixels(), shape.channels, width)
    }

    fn arg<N: Size>(&self, grid: Grid) -> ReadingLaunch<N> {
        ReadingLaunch::new(
            self.map.values.arg(),
            self.map.pitch / grid.width,
            self.affine.as_ref().map(Buffer::arg).into(),
            self.input.activation.slope,
            self.input.activation.cap,
            self.gate.as_ref().map(Buffer::arg).into(),
            self.input.shape.pixels(),
        )
    }
}
