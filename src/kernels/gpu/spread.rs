//! How all kernels but the matrix product share out a table of pixels by channels, and sum its rows.

use cubecl::prelude::*;

use super::memory::{Buffer, Gpu, width};

/// The threads in a block.
pub(super) const UNITS: usize = 256;

/// Each thread keeps to one vector of channels, and takes every so many rows.
#[derive(CubeType, CubeLaunch)]
pub(super) struct Spread {
    pub rows: usize,
    /// The vectors in a row.
    pub vectors: usize,
    /// A block's threads along a row: a power of 2.
    across: usize,
}

#[cube]
impl Spread {
    pub fn column(&self) -> usize {
        CUBE_POS_X as usize * self.across + UNIT_POS as usize % self.across
    }

    /// The rows that a block takes at a time.
    pub fn down(&self) -> usize {
        UNITS / self.across
    }

    /// Which of them is this thread's, or none of the table's if it is beyond the last column.
    pub fn lane(&self) -> usize {
        let lane = UNIT_POS as usize / self.across;
        select(self.column() < self.vectors, lane, self.rows)
    }

    pub fn first(&self) -> usize {
        CUBE_POS_Y as usize * self.down() + self.lane()
    }

    pub fn step(&self) -> usize {
        CUBE_COUNT_Y as usize * self.down()
    }

    /// Whether this thread speaks for its column of the block.
    pub fn leads(&self) -> bool {
        (UNIT_POS as usize) < self.across && self.column() < self.vectors
    }

    /// Adds up each of `count` values over the block's threads in a column. The leader gets the sums.
    pub fn add_up<N: Size>(&self, values: &mut Array<Vector<f32, N>>, #[comptime] count: usize) {
        let mut shared = Shared::<[Vector<f32, N>]>::new_slice(count * UNITS);
        let unit = UNIT_POS as usize;
        let mut half = (CUBE_DIM / 2) as usize;
        while half >= self.across {
            #[unroll]
            for at in 0..count {
                if unit >= half && unit < 2 * half {
                    shared[at * UNITS + unit] = values[at];
                }
            }
            sync_cube();
            #[unroll]
            for at in 0..count {
                if unit < half {
                    values[at] += shared[at * UNITS + unit + half];
                }
            }
            half /= 2;
        }
    }

    /// Writes the block's sums as its `count` rows of `parts`.
    pub fn write_part<N: Size>(
        &self,
        sums: &mut Array<Vector<f32, N>>,
        parts: &mut [Vector<f32, N>],
        #[comptime] count: usize,
    ) {
        self.add_up(sums, count);
        if self.leads() {
            #[unroll]
            for at in 0..count {
                parts[(CUBE_POS_Y as usize * count + at) * self.vectors + self.column()] = sums[at];
            }
        }
    }

    /// Adds up parts that have `count` rows each. The leader gets the sums.
    pub fn total<N: Size>(
        &self,
        parts: &[Vector<f32, N>],
        sums: &mut Array<Vector<f32, N>>,
        #[comptime] count: usize,
    ) {
        let column = self.column();
        for part in range_stepped(self.lane(), self.rows, self.down()) {
            #[unroll]
            for at in 0..count {
                sums[at] += parts[(part * count + at) * self.vectors + column];
            }
        }
        self.add_up(sums, count);
    }
}

#[cube]
pub(super) fn zeros<N: Size>(#[comptime] count: usize) -> Array<Vector<f32, N>> {
    let mut values = Array::new(count);
    #[unroll]
    for at in 0..count {
        values[at] = Vector::new(0.0f32);
    }
    values
}

/// The launch of a [`Spread`].
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub width: usize,
    /// The blocks that share a column's rows.
    pub parts: usize,
    rows: usize,
    vectors: usize,
    across: usize,
}

impl Grid {
    pub fn new(gpu: &Gpu, rows: usize, channels: usize, width: usize) -> Self {
        let vectors = channels / width;
        // A block reads 128 bytes of each row, or more where rows are too few to occupy it.
        let across =
            (vectors.next_power_of_two().min(32 / width)).max(UNITS / rows.next_power_of_two());
        let most = (8 * gpu.processors()).div_ceil(vectors.div_ceil(across));
        Self {
            width,
            parts: rows.div_ceil(4 * UNITS / across).clamp(1, most),
            rows,
            vectors,
            across,
        }
    }

    /// For the sums of a small table: one block for each few channels, wherever its buffers start.
    pub fn narrow(gpu: &Gpu, rows: usize, channels: usize) -> Self {
        Self {
            across: 4,
            ..Self::new(gpu, rows, channels, 1).with_parts(1)
        }
    }

    pub fn with_parts(self, parts: usize) -> Self {
        Self { parts, ..self }
    }

    pub fn blocks(self) -> CubeCount {
        CubeCount::new_2d(self.vectors.div_ceil(self.across) as u32, self.parts as u32)
    }

    pub fn arg(self) -> SpreadLaunch {
        SpreadLaunch::new(self.rows, self.vectors, self.across)
    }
}

/// Launches a kernel whose first argument is a [`Spread`].
macro_rules! spread {
    ($kernel:ident, $gpu:expr, $grid:expr $(, $argument:expr)* $(,)?) => {{
        let (grid, units) = ($grid, CubeDim::new_1d(super::spread::UNITS as u32));
        // SAFETY: see the module `gpu`.
        unsafe {
            $kernel::launch_unchecked(
                &$gpu.client, grid.blocks(), units, grid.width, grid.arg() $(, $argument)*
            )
        }
    }};
}
pub(super) use spread;

#[cube(launch_unchecked)]
fn add_parts<N: Size>(spread: Spread, parts: &[Vector<f32, N>], output: &mut [Vector<f32, N>]) {
    let mut sums = zeros::<N>(1usize);
    spread.total(parts, &mut sums, 1usize);
    if spread.leads() {
        output[spread.column()] = sums[0];
    }
}

impl Gpu {
    /// Writes the sum of parts that are each as long as `output`. One part is a copy, and none is zeros.
    pub fn total(&self, parts: &Buffer, output: &Buffer) {
        let len = output.len();
        let grid = Grid::new(self, parts.len() / len, len, width([parts, output], &[len]));
        spread!(
            add_parts,
            self,
            grid.with_parts(1),
            parts.arg(),
            output.arg()
        );
    }

    pub fn zeros(&self, len: usize) -> Buffer {
        let output = self.take(len);
        self.total(&output.part(0, 0), &output);
        output
    }
}
