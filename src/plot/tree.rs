//! A grown tree, with the classes that reach each node.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::Figure;
use super::style::{
    self, COLOURS, Canvas, Drawn, GRID, INK, Legend, MARGIN, MUTED, RULE, SHADE, TITLE, WIDTH,
    colour, font,
};
use crate::error::{Error, Result, ensure_equal, ensure_some};
use crate::slm::Slm;
use crate::sp::{Outline, SoftTree};

const HEADER: i32 = 20;
const BARS: i32 = 36;
const PADDING: i32 = 6;
const NODE_HEIGHT: i32 = HEADER + BARS + PADDING;
/// The space between two leaves, and between two levels.
const GAP: (i32, i32) = (8, 28);

impl Outline {
    /// Draws the tree, like Figure 5 of the SLM/SP paper. `names` are the names of the classes.
    ///
    /// A node shows the share of the training samples that reaches it, and one bar a class for the
    /// share of that class. A number on an edge counts its modules.
    pub fn plot(&self, title: &str, names: &[String]) -> Result<Figure> {
        ensure_some("number of classes", self.classes.len())?;
        ensure_equal("number of class names", self.classes.len(), names.len())?;
        let layout = Layout::new(names.len());
        let span = self.leaves() as i32 * (layout.width + GAP.0) - GAP.0;
        let width = WIDTH.max(span + 2 * MARGIN);
        let top = TITLE + if self.edges > 0 { GAP.1 } else { 4 };
        let bottom = top + self.depth() as i32 * (NODE_HEIGHT + GAP.1) + NODE_HEIGHT + MARGIN;
        let legend = Legend::new(names.iter().filter(|_| layout.coloured), width);
        Figure::draw((width, bottom + legend.height() + MARGIN / 2), |canvas| {
            style::title(canvas, title)?;
            let root = layout.draw(canvas, self, (width - span) / 2, top)?;
            if self.edges > 0 {
                edge(canvas, (root, top - GAP.1), (root, top), self)?;
            }
            legend.draw(canvas, bottom, |class, (x, y)| {
                canvas.draw(&Rectangle::new(
                    [(x - 5, y - 5), (x + 6, y + 6)],
                    colour(class).filled(),
                ))
            })
        })
    }
}

impl SoftTree {
    /// Draws the tree, with each node's class histogram.
    pub fn plot(&self, title: &str) -> Result<Figure> {
        self.outline().plot(title, self.names())
    }
}

impl Slm {
    /// Draws the tree, or a forest's first, as far down as it has at most ten nodes across.
    pub fn plot(&self) -> Result<Figure> {
        fn top(node: &Outline, depth: usize) -> Outline {
            let children = node
                .children
                .iter()
                .filter(|_| depth > 0)
                .map(|child| top(child, depth - 1));
            Outline {
                children: children.collect(),
                classes: node.classes.clone(),
                ..*node
            }
        }
        let tree = self.outline().ok_or_else(|| {
            Error::invalid("the trees to draw", "classification trees", "boosted ones")
        })?;
        let depth = (1..=tree.depth())
            .take_while(|&depth| top(&tree, depth).leaves() <= 10)
            .last()
            .unwrap_or(1);
        let title = format!(
            "Hard SLM tree: {} leaves, {} of {} levels shown",
            tree.leaves(),
            depth.min(tree.depth()),
            tree.depth()
        );
        top(&tree, depth).plot(&title, self.names())
    }
}

/// The sizes that all nodes share.
struct Layout {
    /// The distance from one bar to the next.
    pitch: i32,
    width: i32,
    /// Whether there are few enough classes to give each a colour.
    coloured: bool,
}

impl Layout {
    fn new(classes: usize) -> Self {
        let pitch = 80usize.div_ceil(classes) as i32;
        Self {
            pitch,
            width: pitch * classes as i32 + 2 * PADDING,
            coloured: classes <= COLOURS,
        }
    }

    /// Draws a subtree whose leaves start at `left`, and returns the centre of its root.
    fn draw(&self, canvas: &Canvas, node: &Outline, mut left: i32, top: i32) -> Drawn<i32> {
        let below = top + NODE_HEIGHT + GAP.1;
        let mut centres = Vec::new();
        for child in &node.children {
            centres.push(self.draw(canvas, child, left, below)?);
            left += child.leaves() as i32 * (self.width + GAP.0);
        }
        let centre = centres
            .iter()
            .sum::<i32>()
            .checked_div(centres.len() as i32)
            .unwrap_or(left + self.width / 2);
        for (child, x) in node.children.iter().zip(centres) {
            edge(canvas, (centre, top + NODE_HEIGHT), (x, below), child)?;
        }
        self.draw_node(canvas, node, centre - self.width / 2, top)?;
        Ok(centre)
    }

    fn draw_node(&self, canvas: &Canvas, node: &Outline, left: i32, top: i32) -> Drawn {
        let (kind, fill) = if node.children.is_empty() {
            ("leaf", WHITE)
        } else {
            ("router", SHADE)
        };
        let (right, floor) = (left + self.width, top + HEADER + BARS);
        let frame = [(left, top), (right, top + NODE_HEIGHT)];
        canvas.draw(&Rectangle::new(frame, fill.filled()))?;
        canvas.draw(&Rectangle::new(frame, RULE))?;
        let share = match 100.0 * node.share {
            percent @ ..9.95 => format!("{percent:.1}%"),
            percent => format!("{percent:.0}%"),
        };
        style::write(
            canvas,
            kind,
            font(12.0, MUTED),
            HPos::Left,
            (left + PADDING, top + 11),
        )?;
        style::write(
            canvas,
            &share,
            font(12.0, INK),
            HPos::Right,
            (right - PADDING, top + 11),
        )?;
        for (class, reach) in node.classes.iter().enumerate() {
            let x = left + PADDING + class as i32 * self.pitch;
            let bar = |height, colour: RGBColor| {
                Rectangle::new(
                    [(x, floor - height), (x + (self.pitch - 1).max(1), floor)],
                    colour.filled(),
                )
            };
            canvas.draw(
                &match (reach.clamp(0.0, 1.0) * BARS as f32).round() as i32 {
                    0 => bar(1, GRID),
                    height => bar(height, colour(if self.coloured { class } else { 0 })),
                },
            )?;
        }
        Ok(())
    }
}

/// An elbow from a parent down to its child, as thick as its share, with the number of modules on it.
fn edge(canvas: &Canvas, from: (i32, i32), to: (i32, i32), child: &Outline) -> Drawn {
    let modules = child.edges;
    let middle = (from.1 + to.1) / 2;
    canvas.draw(&PathElement::new(
        [from, (from.0, middle), (to.0, middle), to],
        MUTED.stroke_width(1 + (3.0 * child.share.clamp(0.0, 1.0)).round() as u32),
    ))?;
    if modules > 0 {
        canvas.draw(&Circle::new((to.0, middle), 9, MUTED.filled()))?;
        style::write(
            canvas,
            &modules.to_string(),
            font(11.0, WHITE),
            HPos::Center,
            (to.0, middle + 1),
        )?;
    }
    Ok(())
}
