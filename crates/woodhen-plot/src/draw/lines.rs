//! Curves, with bands and dashed guides.

use std::collections::BTreeSet;

use super::{
    Chart,
    axis::{Axis, Frame, is_drawable},
    canvas::{Canvas, Point},
    legend::{self, Glyph, Key},
    palette::{Color, Look, MUTED},
};

/// A line with more points than this gets no markers.
const MOST_MARKERS: usize = 40;

pub struct Series {
    pub look: Look,
    pub points: Vec<Point>,
    /// For each point, how far a band reaches above and below it. Empty for no band.
    pub spreads: Vec<f64>,
    pub marked: bool,
}

/// A dashed line to judge the data against.
#[derive(Clone, Copy)]
pub enum Guide {
    Horizontal(f64),
    Vertical(f64),
    /// From corner to corner.
    Diagonal,
}

impl Guide {
    pub fn draw(self, canvas: &Canvas<'_>, frame: &Frame<'_>) {
        let ends = match self {
            Self::Horizontal(y) => [(0.0, frame.y.share(y)), (1.0, frame.y.share(y))],
            Self::Vertical(x) => [(frame.x.share(x), 0.0), (frame.x.share(x), 1.0)],
            Self::Diagonal => [(0.0, 0.0), (1.0, 1.0)],
        };
        canvas.dashed(ends.map(|end| frame.at_shares(end)), MUTED, 1.2);
    }
}

pub struct Lines {
    pub x: Axis,
    pub y: Axis,
    /// The first is drawn on top.
    pub series: Vec<Series>,
    pub guide: Option<(Guide, String)>,
    pub keys: Vec<Key>,
}

/// The points of a line that show: in each column of pixels the first, highest, lowest and last.
fn visible(points: impl Iterator<Item = Point>) -> Vec<Point> {
    let (points, mut kept) = (Vec::from_iter(points), Vec::new());
    for column in points.chunk_by(|a, b| a.0.floor() == b.0.floor()) {
        let by_height = |a: &usize, b: &usize| column[*a].1.total_cmp(&column[*b].1);
        let ends = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        let shown = BTreeSet::from_iter(ends.into_iter().flatten().chain([0, column.len() - 1]));
        kept.extend(shown.into_iter().map(|at| column[at]));
    }
    kept
}

impl Chart for Lines {
    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let frame = Frame::across(canvas, top, 0.7, &self.x, &self.y);
        frame.draw_grid(canvas);
        let drawable = |&(x, y): &Point| is_drawable(x) && is_drawable(y);
        for series in self.series.iter().filter(|series| !series.spreads.is_empty()) {
            let edge = |side: f64| {
                let points = series.points.iter().zip(&series.spreads);
                let points = points.map(move |(&(x, y), spread)| (x, y + side * spread)).filter(drawable);
                visible(points.map(|point| frame.at(point)))
            };
            let band = edge(1.0).into_iter().chain(edge(-1.0).into_iter().rev());
            canvas.polygon(band, series.look.colour.mix(0.15));
        }
        if let Some((guide, _)) = &self.guide {
            guide.draw(canvas, &frame);
        }
        for Series { look, points, marked, .. } in self.series.iter().rev() {
            let in_background = *look == Look::REST;
            for run in points.split(|point| !drawable(point)).filter(|run| !run.is_empty()) {
                let run = run.iter().map(|&point| frame.at(point));
                canvas.line(visible(run.clone()), look.colour, if in_background { 0.7 } else { 2.0 });
                if *marked && !in_background && points.len() <= MOST_MARKERS {
                    run.for_each(|point| canvas.marker(point, look.marker, 3.5, look.colour));
                }
            }
        }
        let mut keys = self.keys.clone();
        keys.extend(self.guide.iter().map(|(_, label)| Key::new(Glyph::Dashes, label)));
        legend::draw(canvas, frame.draw_axes(canvas), &keys)
    }
}

/// The ends of a line in the unit square, and those points between that are not too near the last to see.
pub fn thinned(points: impl IntoIterator<Item = Point>) -> Vec<Point> {
    const NEAREST: f64 = 0.002;
    let (mut kept, mut skipped) = (Vec::<Point>::new(), None);
    for point in points {
        let reach =
            kept.last().map_or(f64::INFINITY, |last| (point.0 - last.0).abs() + (point.1 - last.1).abs());
        if reach < NEAREST {
            skipped = Some(point);
        } else {
            kept.push(point);
            skipped = None;
        }
    }
    kept.extend(skipped);
    kept
}
