//! The colours, type and legends that all figures share.

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(super) type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub(super) type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// The width of a chart. Two fit side by side on a page, and one stays legible on a phone.
pub(super) const WIDTH: i32 = 460;
/// The space around a figure's contents.
pub(super) const MARGIN: i32 = 12;
/// The height of the line that holds a figure's title.
pub(super) const TITLE: i32 = 34;

pub(super) const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub(super) const MUTED: RGBColor = RGBColor(0x5b, 0x67, 0x73);
pub(super) const RULE: RGBColor = RGBColor(0xb4, 0xbd, 0xc6);
pub(super) const GRID: RGBColor = RGBColor(0xe6, 0xea, 0xee);
pub(super) const SHADE: RGBColor = RGBColor(0xf3, 0xf5, 0xf8);

/// The number of different colours.
pub(super) const COLOURS: usize = 10;

/// The colour of a series or class. The first six stay apart under colour blindness.
pub(super) fn colour(index: usize) -> RGBColor {
    const PALETTE: [u32; COLOURS] = [
        0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x6f4e9c, 0x9aa832, 0x8c5a3c,
        0x6b7785,
    ];
    let [_, red, green, blue] = PALETTE[index % COLOURS].to_be_bytes();
    RGBColor(red, green, blue)
}

/// Type that is `pixels` high.
pub(super) fn font(pixels: f64, colour: RGBColor) -> TextStyle<'static> {
    // plotters divides each size by 1.24.
    ("Helvetica, Arial, sans-serif", pixels * 1.24)
        .into_font()
        .color(&colour)
}

/// About how wide `text` is in type that is `pixels` high. No font is at hand to measure.
pub(super) fn text_width(text: &str, pixels: f64) -> i32 {
    (text.chars().count() as f64 * pixels * 0.55).ceil() as i32
}

/// `text`, cut off with an ellipsis where it would be wider than `width`.
pub(super) fn shortened(text: &str, width: i32, pixels: f64) -> String {
    if text_width(text, pixels) <= width {
        return text.into();
    }
    text.chars()
        .take((width / text_width("m", pixels)) as usize)
        .chain(['…'])
        .collect()
}

/// Writes one line, vertically centred on `at`.
pub(super) fn write(
    canvas: &Canvas,
    text: &str,
    style: TextStyle,
    align: HPos,
    at: (i32, i32),
) -> Drawn {
    canvas.draw_text(
        &printable(text),
        &style.pos(Pos::new(align, VPos::Center)),
        at,
    )
}

/// `text` without control characters, which XML forbids and plotters lets through.
pub(super) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes a figure's title, in smaller type if it would not fit.
pub(super) fn title(canvas: &Canvas, text: &str) -> Drawn {
    let room = f64::from(canvas.dim_in_pixel().0 as i32 - 2 * MARGIN);
    // Bold type is about a tenth wider.
    let width = 1.1 * f64::from(text_width(text, 15.0));
    let mut style = font(15.0 * (room / width).min(1.0), INK);
    style.font = style.font.style(FontStyle::Bold);
    write(canvas, text, style, HPos::Left, (MARGIN, TITLE / 2 + 2))
}

/// Labels with room for a symbol before each, in as many rows as the width needs.
pub(super) struct Legend {
    entries: Vec<(String, (i32, i32))>,
}

impl Legend {
    const ROW: i32 = 20;
    const SYMBOL: i32 = 20;
    const TYPE: f64 = 13.0;

    pub fn new(labels: impl IntoIterator<Item = impl Into<String>>, width: i32) -> Self {
        let (mut x, mut y) = (MARGIN, Self::ROW / 2);
        let place = |label: String| {
            let length = Self::SYMBOL + text_width(&label, Self::TYPE);
            if x > MARGIN && x + length > width - MARGIN {
                (x, y) = (MARGIN, y + Self::ROW);
            }
            let at = (x, y);
            x += length + 12;
            (label, at)
        };
        Self {
            entries: labels.into_iter().map(Into::into).map(place).collect(),
        }
    }

    pub fn height(&self) -> i32 {
        self.entries
            .last()
            .map_or(0, |(_, (_, y))| y + Self::ROW / 2)
    }

    /// [`Self::draw`], with a short line as each symbol.
    pub fn draw_lines(
        &self,
        canvas: &Canvas,
        top: i32,
        colour: impl Fn(usize) -> RGBColor,
    ) -> Drawn {
        self.draw(canvas, top, |entry, (x, y)| {
            canvas.draw(&PathElement::new(
                [(x - 7, y), (x + 7, y)],
                colour(entry).stroke_width(3),
            ))
        })
    }

    /// Draws the labels from `top` down. `symbol` gets each one's index and the centre of its symbol.
    pub fn draw(
        &self,
        canvas: &Canvas,
        top: i32,
        symbol: impl Fn(usize, (i32, i32)) -> Drawn,
    ) -> Drawn {
        self.entries
            .iter()
            .enumerate()
            .try_for_each(|(index, (label, (x, y)))| {
                symbol(index, (x + 8, top + y))?;
                write(
                    canvas,
                    label,
                    font(Self::TYPE, INK),
                    HPos::Left,
                    (x + Self::SYMBOL, top + y),
                )
            })
    }
}
