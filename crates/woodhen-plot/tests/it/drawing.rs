//! An SVG file as a reader sees it.

use woodhen_plot::Figure;

pub const BLUE: &str = "#0072B2";
pub const ORANGE: &str = "#E69F00";
pub const MUTED: &str = "#5F6B7A";

pub type Point = (f64, f64);

#[derive(Debug)]
pub struct Shape {
    pub tag: String,
    pub fill: String,
    pub stroke: String,
    pub anchor: String,
    pub text: String,
    /// A circle's centre, a text's anchor, two corners of a rectangle, or every corner of anything else.
    pub points: Vec<Point>,
}

pub struct Drawing {
    pub shapes: Vec<Shape>,
    pub bytes: usize,
}

impl Drawing {
    /// Panics unless the figure is well-formed XML of plain shapes that all lie on the page.
    pub fn of(figure: &Figure) -> Self {
        let svg = figure.to_svg();
        let document = roxmltree::Document::parse(&svg).unwrap();
        let numbers = |text: &str| {
            Vec::from_iter(
                text.split([' ', ','])
                    .filter(|part| !part.is_empty())
                    .map(|part| part.parse::<f64>().unwrap()),
            )
        };
        let view = numbers(document.root_element().attribute("viewBox").unwrap());
        let shape = |node: roxmltree::Node<'_, '_>| {
            let attribute = |name: &str| node.attribute(name).unwrap_or_default().to_owned();
            let pair = |x: &str, y: &str| (numbers(&attribute(x))[0], numbers(&attribute(y))[0]);
            let tag = node.tag_name().name().to_owned();
            let points = match tag.as_str() {
                "text" => vec![pair("x", "y")],
                "circle" => vec![pair("cx", "cy")],
                "rect" => {
                    let ((x, y), (width, height)) = (pair("x", "y"), pair("width", "height"));
                    assert!(width >= 0.0 && height >= 0.0, "{figure:?}");
                    vec![(x, y), (x + width, y + height)]
                }
                "polyline" | "polygon" => {
                    numbers(&attribute("points")).chunks(2).map(|pair| (pair[0], pair[1])).collect()
                }
                other => panic!("{figure:?} holds a <{other}>"),
            };
            let on_page = |(x, y): &Point| {
                (0.0..=view[2]).contains(&(x - view[0])) && (0.0..=view[3]).contains(&(y - view[1]))
            };
            assert!(points.iter().all(on_page), "{figure:?} has a {tag} at {points:?}");
            assert!(node.children().all(|child| child.is_text()));
            let text = node.text().unwrap_or_default().trim().to_owned();
            Shape {
                tag,
                fill: attribute("fill"),
                stroke: attribute("stroke"),
                anchor: attribute("text-anchor"),
                text,
                points,
            }
        };
        let shapes = document.root_element().children().filter(|node| node.is_element()).map(shape).collect();
        Self { shapes, bytes: svg.len() }
    }

    /// Every text, joined by spaces.
    pub fn words(&self) -> String {
        Vec::from_iter(self.tagged("text").map(|shape| shape.text.as_str())).join(" ")
    }

    #[track_caller]
    pub fn assert_says(&self, phrase: &str) {
        assert!(self.words().contains(phrase), "{phrase:?} is not in {:?}", self.words());
    }

    pub fn tagged(&self, tag: &str) -> impl Iterator<Item = &Shape> {
        self.shapes.iter().filter(move |shape| shape.tag == tag)
    }

    /// Where this text first appears.
    #[track_caller]
    pub fn place(&self, text: &str) -> Point {
        let found = self.tagged("text").find(|shape| shape.text == text);
        found.unwrap_or_else(|| panic!("{text:?} is not in {:?}", self.words())).points[0]
    }

    /// A position's value by the labels of the horizontal axis.
    pub fn x(&self, position: f64) -> f64 {
        self.read("middle", |point| point.0, position)
    }

    pub fn y(&self, position: f64) -> f64 {
        self.read("end", |point| point.1, position)
    }

    pub fn value(&self, (x, y): Point) -> Point {
        (self.x(x), self.y(y))
    }

    fn read(&self, anchor: &str, along: fn(Point) -> f64, position: f64) -> f64 {
        let labels = self.tagged("text").filter(|shape| shape.anchor == anchor && shape.fill == MUTED);
        let ticks = labels.filter_map(|shape| {
            Some((along(shape.points[0]), shape.text.replace('−', "-").parse::<f64>().ok()?))
        });
        let ticks = Vec::from_iter(ticks);
        let (first, last) = (ticks[0], ticks[(ticks.len() - 2).max(1)]);
        first.1 + (position - first.0) * (last.1 - first.1) / (last.0 - first.0)
    }
}

#[track_caller]
pub fn assert_near(found: impl IntoIterator<Item = Point>, expected: &[Point], tolerance: f64) {
    let found = Vec::from_iter(found);
    let near = |(a, b): (&Point, &Point)| (a.0 - b.0).abs() <= tolerance && (a.1 - b.1).abs() <= tolerance;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(near),
        "{found:?} is not {expected:?}"
    );
}
