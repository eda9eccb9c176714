//! Points by group: as markers if they are few, and as density if they are many.

use rand::{Rng, seq::SliceRandom};
use woodhen_core::random;

use super::{
    Chart, FULL_WIDTH, USUAL_WIDTH,
    axis::{Axis, Frame, is_drawable},
    canvas::{Canvas, Font, Point, Rect},
    contour::{inner_stretches, joined},
    facets,
    legend::{self, Glyph, Key},
    lines::Guide,
    palette::{COLOURS, Color, INK, Look, MUTED, RGBColor, WHITE, tint},
};

/// More points than this are drawn as density.
pub const MOST_MARKERS: usize = 3000;
const MOST_OUTLINED_PATCHES: usize = 1000;

/// A group for each row.
#[derive(Clone)]
pub struct Groups {
    pub names: Vec<String>,
    pub looks: Vec<Look>,
    pub of_row: Vec<usize>,
}

impl Groups {
    /// One group with no name.
    pub fn single(n_rows: usize) -> Self {
        Self { names: vec![String::new()], looks: vec![Look::nth(0)], of_row: vec![0; n_rows] }
    }

    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.names.len()];
        self.of_row.iter().for_each(|&group| sizes[group] += 1);
        sizes
    }

    /// Whether colour alone cannot tell the groups apart.
    pub fn repeat_colours(&self) -> bool {
        self.looks.iter().filter(|look| **look != Look::REST).count() > COLOURS.len()
    }

    pub fn keys(&self, glyph: impl Fn(Look) -> Glyph) -> Vec<Key> {
        let named = self.names.iter().zip(&self.looks).filter(|(name, _)| !name.is_empty());
        named.map(|(name, look)| Key::new(glyph(*look), name)).collect()
    }
}

/// The points of one frame.
pub struct Cloud<'a> {
    pub xs: &'a [f64],
    pub ys: &'a [f64],
    pub groups: &'a Groups,
}

impl Cloud<'_> {
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.xs.len()).filter(|&row| is_drawable(self.xs[row]) && is_drawable(self.ys[row]))
    }

    fn at(&self, frame: &Frame<'_>, row: usize) -> Point {
        frame.at((self.xs[row], self.ys[row]))
    }

    /// Draws at most `most` markers, and returns their radius.
    pub fn draw(&self, canvas: &Canvas<'_>, frame: &Frame<'_>, most: usize) -> f64 {
        let (count, sizes) = (self.rows().count(), self.groups.sizes());
        // A small group keeps its markers, or it would be lost in the density of the others.
        let small = (most / sizes.len().max(4)).min(count / 50);
        let has_marker = |row: &usize| count <= most || sizes[self.groups.of_row[*row]] <= small;
        self.draw_density(canvas, frame, self.rows().filter(|row| !has_marker(row)));

        let mut rows: Vec<usize> = self.rows().filter(has_marker).collect();
        // In the table's order, the last class of a sorted table would hide the others. Rare ones go on top.
        rows.shuffle(&mut random::stream(0, 0));
        let layer = |group: usize| (self.groups.looks[group] != Look::REST, sizes[group] < count / 20);
        rows.sort_by_key(|&row| layer(self.groups.of_row[row]));
        let room = (frame.area.width * frame.area.height / count.clamp(1, most) as f64).sqrt();
        let radius = (0.9 + room / 9.0).clamp(if count > most { 2.6 } else { 1.5 }, 4.2);
        for row in rows {
            let look = self.groups.looks[self.groups.of_row[row]];
            let opacity = if count > 1000 && count <= most { 0.6 } else { 0.8 };
            if count > most {
                canvas.marker(self.at(frame, row), look.marker, radius + 1.0, WHITE);
            }
            canvas.marker(self.at(frame, row), look.marker, radius, look.colour.mix(opacity));
        }
        radius
    }

    /// Every row counts in its cell, which takes the colour of one of them at random, so that overlapping
    /// groups mingle in proportion and a lone outlier still shows.
    pub fn draw_density(&self, canvas: &Canvas<'_>, frame: &Frame<'_>, rows: impl Iterator<Item = usize>) {
        // Cells on whole pixels leave no seams between them.
        let area = Rect { left: frame.area.left.floor(), top: frame.area.top.floor(), ..frame.area };
        let side = (area.width / 110.0).round().max(4.0);
        let (across, up) = ((area.width / side) as usize + 2, (area.height / side) as usize + 2);
        let (mut cells, mut stream) = (vec![(0_u32, 0); across * up], random::stream(0, 1));
        for row in rows {
            let (x, y) = self.at(frame, row);
            let cell =
                &mut cells[((y - area.top) / side) as usize * across + ((x - area.left) / side) as usize];
            cell.0 += 1;
            if stream.random_range(0..cell.0) == 0 {
                cell.1 = self.groups.of_row[row];
            }
        }
        let fullest = f64::from(cells.iter().map(|cell| cell.0).max().unwrap_or(0).max(2)).ln();
        let shade = |&(count, group): &(u32, usize)| {
            (count > 0)
                .then(|| (group, (30.0 + 10.0 * (7.0 * f64::from(count).ln() / fullest).round()) / 100.0))
        };
        for (line, cells) in cells.chunks(across).enumerate() {
            let mut left = area.left;
            for run in cells.chunk_by(|a, b| shade(a) == shade(b)) {
                let rect = Rect::new(left, area.top + line as f64 * side, side * run.len() as f64, side);
                if let Some((group, opacity)) = shade(&run[0]) {
                    canvas.fill(rect, self.groups.looks[group].colour.mix(opacity));
                }
                left = rect.right();
            }
        }
    }
}

/// Names each group `lift` pixels above its most central point, the largest first, where there is room.
fn draw_names(canvas: &Canvas<'_>, frame: &Frame<'_>, groups: &Groups, members: Vec<Vec<Point>>, lift: f64) {
    let mut members = Vec::from_iter(members.into_iter().enumerate());
    members.retain(|(group, points)| !points.is_empty() && groups.looks[*group] != Look::REST);
    members.sort_by_key(|(_, points)| std::cmp::Reverse(points.len()));
    let (font, area, mut taken) = (Font::SMALL.colour(INK).centred(), frame.area, Vec::<Rect>::new());
    for (group, mut points) in members {
        let middle = points.len() / 2;
        let x = points.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1.0;
        let y = points.select_nth_unstable_by(middle, |a, b| a.1.total_cmp(&b.1)).1.1;
        let distance = |point: &Point| (point.0 - x).hypot(point.1 - y);
        let (x, y) = points.into_iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or((x, y));
        let name = &groups.names[group];
        let width = font.width(name).min(area.width / 4.0) + 6.0;
        let left = (x - width / 2.0).min(area.right() - width).max(area.left);
        let rect = Rect::new(left, (y - 7.0 - lift).max(area.top), width, 14.0);
        if !taken.iter().any(|other| other.overlaps(rect)) {
            canvas.fill(rect, WHITE.mix(0.85));
            canvas.text(name, rect.centre(), font, width - 6.0);
            taken.push(rect);
        }
    }
}

/// Where one class is predicted.
pub struct Area {
    pub colour: RGBColor,
    pub loops: Vec<Vec<Point>>,
    /// Evenly spread points, among which its name goes.
    pub inside: Vec<Point>,
}

/// What a classifier says about the plane. Its points are shares of the axes.
#[derive(Default)]
pub struct Regions {
    pub areas: Vec<Area>,
    pub margins: Vec<Vec<Point>>,
    pub support_rows: Vec<usize>,
}

impl Regions {
    /// Whether borders would hide the colours, and take megabytes.
    pub fn is_speckled(&self) -> bool {
        self.areas.iter().map(|area| area.loops.len()).sum::<usize>() > MOST_OUTLINED_PATCHES
    }

    fn draw(&self, canvas: &Canvas<'_>, frame: &Frame<'_>) {
        let placed = |points: &[Point]| Vec::from_iter(points.iter().map(|&point| frame.at_shares(point)));
        for Area { colour, loops, .. } in self.areas.iter().filter(|area| !area.loops.is_empty()) {
            canvas.polygon(joined(loops).map(|point| frame.at_shares(point)), tint(*colour, 0.17));
        }
        let is_speckled = self.is_speckled();
        for stretch in
            self.areas.iter().filter(|_| !is_speckled).flat_map(|area| inner_stretches(&area.loops))
        {
            canvas.line(placed(&stretch), MUTED, 0.9);
        }
        self.margins.iter().for_each(|stretch| canvas.dashed(placed(stretch), MUTED, 1.0));
    }
}

pub struct Scatter {
    pub x: Axis,
    pub y: Axis,
    pub xs: Vec<f64>,
    pub ys: Vec<f64>,
    pub groups: Groups,
    pub guide: Option<(Guide, String)>,
    pub regions: Option<Regions>,
}

impl Scatter {
    /// How many rows have both coordinates.
    pub fn n_points(&self) -> usize {
        self.cloud().rows().count()
    }

    /// Whether there are too many points and groups for one frame, so that each group gets its own.
    pub fn is_crowded(&self) -> bool {
        self.groups.repeat_colours() && self.regions.is_none() && self.n_points() > MOST_MARKERS
    }

    fn cloud(&self) -> Cloud<'_> {
        Cloud { xs: &self.xs, ys: &self.ys, groups: &self.groups }
    }
}

impl Chart for Scatter {
    fn width(&self) -> f64 {
        match self.groups.repeat_colours() {
            true if self.is_crowded() => FULL_WIDTH,
            true => 720.0,
            false => USUAL_WIDTH,
        }
    }

    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        if self.is_crowded() {
            return facets::draw(canvas, top, [&self.x, &self.y], &self.cloud());
        }
        let (frame, cloud) = (Frame::across(canvas, top, 0.7, &self.x, &self.y), self.cloud());
        match &self.regions {
            Some(regions) => regions.draw(canvas, &frame),
            None => frame.draw_grid(canvas),
        }
        let radius = cloud.draw(canvas, &frame, MOST_MARKERS);
        let mut keys = self.groups.keys(Glyph::Marker);
        if let Some(Regions { margins, support_rows, .. }) = &self.regions {
            support_rows
                .iter()
                .for_each(|&row| canvas.ring(cloud.at(&frame, row), radius + 2.6, INK.mix(0.8)));
            keys.extend((!support_rows.is_empty()).then(|| Key::new(Glyph::Ring, "support vector")));
            keys.extend((!margins.is_empty()).then(|| Key::new(Glyph::Dashes, "margin")));
        }
        if let Some((guide, label)) = &self.guide {
            guide.draw(canvas, &frame);
            keys.push(Key::new(Glyph::Dashes, label));
        }
        if self.groups.repeat_colours() && canvas.width >= USUAL_WIDTH {
            let mut members = vec![Vec::new(); self.groups.names.len()];
            match &self.regions {
                Some(regions) => regions.areas.iter().zip(&mut members).for_each(|(area, points)| {
                    points.extend(area.inside.iter().map(|&point| frame.at_shares(point)))
                }),
                None => {
                    cloud.rows().for_each(|row| members[self.groups.of_row[row]].push(cloud.at(&frame, row)))
                }
            }
            draw_names(
                canvas,
                &frame,
                &self.groups,
                members,
                if self.regions.is_some() { 0.0 } else { 12.0 },
            );
        }
        legend::draw(canvas, frame.draw_axes(canvas), &keys)
    }
}
