//! Shapes and text in pixels, drawn by plotters.

use plotters::{
    coord::Shift,
    element::{DashedPathElement, Drawable, PointCollection},
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{
    palette::{INK, MUTED, Marker},
    text,
};

/// plotters places things on whole units, which would make curves jagged if a unit were a pixel.
pub const UNITS_PER_PIXEL: f64 = 10.0;
/// These have the same widths, which [`text::width`] estimates. The viewer supplies the font.
const FONT: &str = "Arial,Helvetica,sans-serif";
/// plotters divides every font size by this.
const FONT_DIVISOR: f64 = 1.24;

pub type Point = (f64, f64);

#[derive(Clone, Copy, Debug)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, width, height }
    }

    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }

    pub fn centre(self) -> Point {
        (self.left + self.width / 2.0, self.top + self.height / 2.0)
    }

    pub fn inset(self, by: f64) -> Self {
        Self::new(self.left + by, self.top + by, self.width - 2.0 * by, self.height - 2.0 * by)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.left < other.right()
            && other.left < self.right()
            && self.top < other.bottom()
            && other.top < self.bottom()
    }
}

/// How text is set. It is centred vertically on its point.
#[derive(Clone, Copy)]
pub struct Font {
    size: f64,
    colour: RGBColor,
    anchor: HPos,
    bold: bool,
    upright: bool,
}

impl Font {
    pub const LABEL: Self = Self { size: 12.0, colour: INK, anchor: HPos::Left, bold: false, upright: false };
    pub const SMALL: Self = Self { size: 11.0, colour: MUTED, ..Self::LABEL };

    pub fn size(self, size: f64) -> Self {
        Self { size, ..self }
    }

    pub fn colour(self, colour: RGBColor) -> Self {
        Self { colour, ..self }
    }

    pub fn bold(self, bold: bool) -> Self {
        Self { bold, ..self }
    }

    pub fn centred(self) -> Self {
        Self { anchor: HPos::Center, ..self }
    }

    pub fn ending(self) -> Self {
        Self { anchor: HPos::Right, ..self }
    }

    /// Reads from bottom to top.
    pub fn upright(self) -> Self {
        Self { upright: true, ..self }
    }

    pub fn width(self, text: &str) -> f64 {
        text::width(&text::printable(text)) * self.em()
    }

    pub fn widest<S: AsRef<str>>(self, texts: impl IntoIterator<Item = S>) -> f64 {
        texts.into_iter().map(|text| self.width(text.as_ref())).fold(0.0, f64::max)
    }

    pub fn wrap(self, text: &str, room: f64) -> Vec<String> {
        text::wrap(text, room / self.em())
    }

    fn em(self) -> f64 {
        if self.bold { self.size * 1.08 } else { self.size }
    }
}

pub struct Canvas<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    pub width: f64,
}

impl<'a> Canvas<'a> {
    /// The SVG elements that `draw` makes, and the height that it returns.
    pub fn record(width: f64, draw: impl FnOnce(&Canvas<'_>) -> f64) -> (String, f64) {
        let mut svg = String::new();
        let size = (units(width) as u32, i32::MAX as u32 / 2);
        let height =
            draw(&Canvas { area: SVGBackend::with_string(&mut svg, size).into_drawing_area(), width });
        // The height is known only now, so the caller writes the root element instead of plotters.
        let elements = svg.split_once('>').and_then(|(_, rest)| rest.rsplit_once("</svg>"));
        (elements.unwrap_or_default().0.to_owned(), height)
    }

    fn add<E: Drawable<SVGBackend<'a>>>(&self, element: E)
    where
        for<'b> &'b E: PointCollection<'b, (i32, i32)>,
    {
        self.area.draw(&element).expect("a string takes any drawing");
    }

    pub fn line(&self, points: impl IntoIterator<Item = Point>, colour: impl Color, thickness: f64) {
        self.add(PathElement::new(places(points), pen(colour, thickness)));
    }

    pub fn dashed(&self, points: impl IntoIterator<Item = Point>, colour: impl Color, thickness: f64) {
        self.add(DashedPathElement::new(places(points), units(5.0), units(4.0), pen(colour, thickness)));
    }

    pub fn polygon(&self, points: impl IntoIterator<Item = Point>, colour: impl Color) {
        self.add(Polygon::new(places(points), colour.filled()));
    }

    pub fn fill(&self, rect: Rect, colour: impl Color) {
        let corners = [place((rect.left, rect.top)), place((rect.right(), rect.bottom()))];
        self.add(Rectangle::new(corners, colour.filled()));
    }

    pub fn outline(&self, rect: Rect, colour: impl Color) {
        // plotters' rectangles ignore the width of their stroke.
        let (left, top, right, bottom) = (rect.left, rect.top, rect.right(), rect.bottom());
        self.line([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], colour, 1.0);
    }

    pub fn ring(&self, centre: Point, radius: f64, colour: impl Color) {
        self.add(Circle::new(place(centre), units(radius), pen(colour, 1.0)));
    }

    /// Markers of one `radius` have about the same area.
    pub fn marker(&self, (x, y): Point, marker: Marker, radius: f64, colour: impl Color) {
        let outline: &[Point] = match marker {
            Marker::Circle => return self.add(Circle::new(place((x, y)), units(radius), colour.filled())),
            Marker::Triangle => &[(0.0, -1.35), (1.25, 0.9), (-1.25, 0.9)],
            Marker::Square => &[(-0.88, -0.88), (0.88, -0.88), (0.88, 0.88), (-0.88, 0.88)],
            Marker::Diamond => &[(0.0, -1.3), (1.2, 0.0), (0.0, 1.3), (-1.2, 0.0)],
        };
        self.polygon(outline.iter().map(|(right, down)| (x + right * radius, y + down * radius)), colour);
    }

    /// Writes one line, shortened if it is wider than `room`, and returns its width.
    pub fn text(&self, text: &str, at: Point, font: Font, room: f64) -> f64 {
        let text = text::shorten(text, room / font.em());
        let weight = if font.bold { FontStyle::Bold } else { FontStyle::Normal };
        let style = FontDesc::new(FontFamily::Name(FONT), font.size * UNITS_PER_PIXEL * FONT_DIVISOR, weight)
            .transform(if font.upright { FontTransform::Rotate270 } else { FontTransform::None })
            .color(&font.colour)
            .pos(Pos::new(font.anchor, VPos::Center));
        if !text.is_empty() {
            self.area.draw_text(&text, &style, place(at)).expect("a string takes any drawing");
        }
        font.width(&text)
    }
}

fn units(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round().clamp(-1e8, 1e8) as i32
}

fn place((x, y): Point) -> (i32, i32) {
    (units(x), units(y))
}

fn places(points: impl IntoIterator<Item = Point>) -> Vec<(i32, i32)> {
    let mut places: Vec<_> = points.into_iter().map(place).collect();
    places.dedup();
    places
}

fn pen(colour: impl Color, thickness: f64) -> ShapeStyle {
    colour.stroke_width(units(thickness) as u32)
}
