//! How columns are distributed within each group.

use super::{
    Chart, FULL_WIDTH, USUAL_WIDTH,
    axis::{Axis, Scale, TICKS_HEIGHT, extent, is_drawable, round_values},
    canvas::{Canvas, Font, Rect},
    legend::{self, Glyph},
    palette::{BLUE, GRID, INK, tint},
    scatter::Groups,
    text::amount,
};

const MOST_BINS: usize = 32;

const GUTTER: f64 = 24.0;

pub enum Bins {
    /// Equal ranges, each with its lower end, that fill an axis.
    Ranges(Axis),
    Categories(Vec<String>),
}

/// One column's counts.
pub struct Histogram {
    pub name: String,
    pub bins: Bins,
    /// For each bin, the weight of each group.
    pub counts: Vec<Vec<f64>>,
}

impl Histogram {
    pub fn of_numbers(
        name: &str,
        scale: Scale,
        cells: &[f64],
        groups: &Groups,
        weights: Option<&[f64]>,
    ) -> Self {
        let (low, high) = extent(cells.iter().copied()).unwrap_or((0.0, 0.0));
        let (start, step) = if scale == Scale::Whole && high - low < MOST_BINS as f64 && high.abs() < 1e12 {
            (low - 0.5, 1.0)
        } else {
            let ends = Axis::tight("", scale, [low, high]);
            let most = (3.0 * (cells.len() as f64).cbrt()).clamp(12.0, MOST_BINS as f64) as usize;
            let edges = round_values(ends.value(0.0), ends.value(1.0), most);
            let step = edges[1] - edges[0];
            (if edges[0] > low { edges[0] - step } else { edges[0] }, step)
        };
        // The nudge keeps a value such as 0.3 out of the bin that ends at three steps of 0.1.
        let bin = |value: f64| ((value - start) / step + 1e-9) as usize;
        let n_bins = bin(high) + 1;
        let bins = Bins::Ranges(Axis::tight("", scale, [start, start + step * n_bins as f64]));
        let binned = cells.iter().map(|&value| is_drawable(value).then(|| bin(value)));
        Self { name: name.to_owned(), bins, counts: tally(n_bins, binned, groups, weights) }
    }

    /// Keeps the commonest categories, up to `most` bars, in their own order if that means something, and lumps the rest.
    pub fn of_categories(
        name: &str,
        (levels, codes, ordered): (&[String], &[u32], bool),
        most: usize,
        groups: &Groups,
        weights: Option<&[f64]>,
    ) -> Self {
        let known = |code: &u32| Some(*code as usize).filter(|code| *code < levels.len());
        let mut sizes = vec![0_usize; levels.len()];
        codes.iter().filter_map(known).for_each(|code| sizes[code] += 1);
        let mut shown: Vec<usize> = (0..levels.len()).filter(|&level| sizes[level] > 0).collect();
        shown.sort_by_key(|&level| std::cmp::Reverse(sizes[level]));
        let lumped = if shown.len() > most { shown.split_off(most - 1).len() } else { 0 };
        if ordered {
            shown.sort_unstable();
        }
        let mut names: Vec<String> = shown.iter().map(|&level| levels[level].clone()).collect();
        names.extend((lumped > 0).then(|| format!("{} others", amount(lumped as f64))));
        let bin = |code: usize| shown.iter().position(|&level| level == code).unwrap_or(shown.len());
        let counts = tally(names.len(), codes.iter().map(|code| known(code).map(bin)), groups, weights);
        Self { name: name.to_owned(), bins: Bins::Categories(names), counts }
    }

    fn tallest(&self) -> f64 {
        self.counts.iter().map(|counts| counts.iter().sum()).fold(0.0, f64::max)
    }

    /// Upright bars that fill `area`, with the groups stacked, up to the top of `heights`.
    pub fn draw_stacks(&self, canvas: &Canvas<'_>, area: Rect, heights: &Axis, groups: &Groups) {
        let width = area.width / self.counts.len() as f64;
        let gap = (width * 0.1).min(4.0);
        for (bin, counts) in self.counts.iter().enumerate() {
            let (left, mut below) = (area.left + bin as f64 * width + gap / 2.0, 0.0);
            for (count, look) in counts.iter().zip(&groups.looks).filter(|(count, _)| **count > 0.0) {
                let (bottom, top) = (heights.y(area, below), heights.y(area, below + count));
                let height = (bottom - top).max(0.6);
                canvas.fill(Rect::new(left, bottom - height, width - gap, height), tint(look.colour, 0.9));
                below += count;
            }
        }
    }

    pub fn heights(&self, title: &str) -> Axis {
        let scale = if self.tallest() >= 2.0 { Scale::Whole } else { Scale::Linear };
        Axis::tight(title, scale, [0.0, if self.tallest() > 0.0 { self.tallest() * 1.04 } else { 1.0 }])
    }

    fn draw_ranges(&self, canvas: &Canvas<'_>, panel: Rect, axis: &Axis, unit: &str, groups: &Groups) {
        let (heights, height) = (self.heights(unit), panel.height - TICKS_HEIGHT);
        let margin = heights.left_margin(height);
        let area = Rect::new(panel.left + margin, panel.top, panel.width - margin - 6.0, height);
        heights.draw_rows(canvas, area);
        heights.draw_left(canvas, area, panel.left);
        self.draw_stacks(canvas, area, &heights, groups);
        axis.draw_below(canvas, area);
    }

    fn draw_bars(&self, canvas: &Canvas<'_>, panel: Rect, names: &[String], groups: &Groups) {
        let totals = Vec::from_iter(self.counts.iter().map(|counts| amount(counts.iter().sum())));
        let font = Font::SMALL.colour(INK);
        let labels = font.widest(names).min(panel.width * 0.42);
        let room = panel.width - labels - Font::SMALL.widest(&totals) - 12.0;
        let pitch = panel.height / names.len() as f64;
        for (bin, (name, counts)) in names.iter().zip(&self.counts).enumerate() {
            let (y, mut left) = (panel.top + (bin as f64 + 0.5) * pitch, panel.left + labels + 7.0);
            canvas.text(name, (left - 6.0, y), font.ending(), labels);
            for (count, look) in counts.iter().zip(&groups.looks).filter(|(count, _)| **count > 0.0) {
                let width = room * count / self.tallest();
                canvas.fill(
                    Rect::new(left, y - pitch * 0.36, width.max(0.6), pitch * 0.72),
                    tint(look.colour, 0.9),
                );
                left += width;
            }
            canvas.text(&totals[bin], (left + 4.0, y), Font::SMALL, f64::INFINITY);
        }
    }

    /// Where strips go in a panel, and the room under them for labels, which stand upright if they must.
    fn strips_area(&self, panel: Rect, groups: &Groups) -> (Rect, f64) {
        let labels = Font::SMALL.widest(&groups.names).min(panel.width * 0.45);
        let width = panel.width - labels - 13.0;
        let longest = if let Bins::Categories(names) = &self.bins { Font::SMALL.widest(names) } else { 0.0 };
        let slot = width / self.counts.len() as f64;
        let foot = if longest + 3.0 <= slot || slot > 70.0 { 0.0 } else { longest.min(80.0) };
        let height = panel.height - TICKS_HEIGHT - foot;
        (Rect::new(panel.left + labels + 7.0, panel.top, width, height), foot)
    }

    /// A strip for each group, scaled to its own tallest bin, for when groups outnumber colours.
    fn draw_strips(&self, canvas: &Canvas<'_>, panel: Rect, groups: &Groups) {
        let (area, foot) = self.strips_area(panel, groups);
        let labels = area.left - panel.left - 7.0;
        let (pitch, width) = (area.height / groups.names.len() as f64, area.width / self.counts.len() as f64);
        let gap = if matches!(self.bins, Bins::Categories(_)) { width * 0.15 } else { 0.0 };
        for (group, name) in groups.names.iter().enumerate() {
            let base = area.top + (group + 1) as f64 * pitch;
            let tallest = self.counts.iter().map(|counts| counts[group]).fold(f64::MIN_POSITIVE, f64::max);
            let outline = self.counts.iter().enumerate().flat_map(|(bin, counts)| {
                let (left, right) =
                    (area.left + bin as f64 * width + gap, area.left + (bin + 1) as f64 * width - gap);
                let top = base - (pitch - 2.0) * counts[group] / tallest;
                [(left, base), (left, top), (right, top), (right, base)]
            });
            canvas.line([(area.left, base), (area.right(), base)], GRID, 1.0);
            canvas.polygon(outline, tint(BLUE, 0.75));
            canvas.text(name, (area.left - 6.0, base - pitch / 2.0), Font::SMALL.ending(), labels);
        }
        match &self.bins {
            Bins::Ranges(axis) => _ = axis.draw_below(canvas, area),
            Bins::Categories(names) => {
                for (bin, name) in names.iter().enumerate() {
                    let x = area.left + (bin as f64 + 0.5) * width;
                    match foot > 0.0 {
                        true => {
                            canvas.text(name, (x, area.bottom() + 6.0), Font::SMALL.ending().upright(), foot)
                        }
                        false => {
                            canvas.text(name, (x, area.bottom() + 12.0), Font::SMALL.centred(), width - 3.0)
                        }
                    };
                }
            }
        }
    }
}

fn tally(
    n_bins: usize,
    bins: impl Iterator<Item = Option<usize>>,
    groups: &Groups,
    weights: Option<&[f64]>,
) -> Vec<Vec<f64>> {
    let mut counts = vec![vec![0.0; groups.names.len()]; n_bins];
    for (row, bin) in bins.enumerate() {
        if let Some(bin) = bin {
            counts[bin][groups.of_row[row]] += weights.map_or(1.0, |weights| weights[row]);
        }
    }
    counts
}

/// A panel for each column, under one legend.
pub struct Histograms {
    pub panels: Vec<Histogram>,
    pub groups: Groups,
    /// What is counted.
    pub unit: &'static str,
}

impl Chart for Histograms {
    fn width(&self) -> f64 {
        if self.panels.len() > 1 { FULL_WIDTH } else { USUAL_WIDTH }
    }

    fn draw(&self, canvas: &Canvas<'_>, mut top: f64) -> f64 {
        let (in_strips, alone) = (self.groups.repeat_colours(), self.panels.len() == 1);
        let fitting = ((canvas.width + GUTTER) / if in_strips { 320.0 } else { 240.0 }).max(1.0) as usize;
        let rows = self.panels.len().div_ceil(fitting).max(1);
        let columns = self.panels.len().div_ceil(rows).max(1);
        let width = (canvas.width + GUTTER) / columns as f64 - GUTTER;
        let height_of = |histogram: &Histogram| match &histogram.bins {
            _ if in_strips => {
                self.groups.names.len() as f64 * if alone { 18.0 } else { 13.0 }
                    + TICKS_HEIGHT
                    + histogram.strips_area(Rect::new(0.0, 0.0, width, 0.0), &self.groups).1
            }
            Bins::Categories(names) if alone => {
                (names.len() as f64 * 44.0).min(300.0).max(names.len() as f64 * 17.0)
            }
            Bins::Categories(names) => (names.len() as f64 * 26.0).min(132.0),
            Bins::Ranges(_) if alone => ((width - 60.0) * 0.7).clamp(200.0, 420.0) + 20.0,
            Bins::Ranges(_) => 132.0,
        };
        let keys = if in_strips {
            Vec::new()
        } else {
            self.groups.keys(|look| Glyph::Swatch(tint(look.colour, 0.9)))
        };
        // Over many panels the legend comes first, since on a phone their end is several screens away.
        if !alone && !keys.is_empty() {
            top = legend::draw(canvas, top - 6.0, &keys) + 8.0;
        }
        for line in self.panels.chunks(columns) {
            for (column, histogram) in line.iter().enumerate() {
                let left = column as f64 * (width + GUTTER);
                let panel =
                    Rect::new(left, top + if alone { 6.0 } else { 26.0 }, width, height_of(histogram));
                if !alone {
                    canvas.text(&histogram.name, (left, top + 11.0), Font::LABEL.bold(true), width);
                }
                match &histogram.bins {
                    _ if in_strips => histogram.draw_strips(canvas, panel, &self.groups),
                    Bins::Categories(names) => histogram.draw_bars(canvas, panel, names, &self.groups),
                    Bins::Ranges(axis) => histogram.draw_ranges(
                        canvas,
                        panel,
                        axis,
                        if alone { self.unit } else { "" },
                        &self.groups,
                    ),
                }
                if alone {
                    let is_across = !in_strips && matches!(histogram.bins, Bins::Categories(_));
                    let title = if is_across { self.unit } else { &histogram.name };
                    canvas.text(
                        title,
                        (width / 2.0 + 20.0, panel.bottom() + 11.0),
                        Font::LABEL.centred(),
                        width - 40.0,
                    );
                }
            }
            top += line.iter().map(height_of).fold(0.0, f64::max) + 38.0;
        }
        if alone { legend::draw(canvas, top - 12.0, &keys) } else { top - 12.0 }
    }
}
