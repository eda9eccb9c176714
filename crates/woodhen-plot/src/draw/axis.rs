//! Axes with round, legible ticks, and the frame that two of them make.

use plotters::coord::{ranged1d::Ranged, types::RangedCoordf64};
use woodhen_core::display::day;

use super::{
    canvas::{Canvas, Font, Point, Rect},
    palette::{GREY, GRID},
    text::grouped,
};

const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.2425 * DAY;
/// The room under a frame for its ticks' labels, and for those and its title.
pub const TICKS_HEIGHT: f64 = 20.0;
pub const AXIS_HEIGHT: f64 = 40.0;

/// Whether a value is a number whose distance from any other such is finite.
pub fn is_drawable(value: f64) -> bool {
    value.abs() < 1e300
}

/// The least and greatest drawable values.
pub fn extent(values: impl IntoIterator<Item = f64>) -> Option<(f64, f64)> {
    let ends = values.into_iter().filter(|value| is_drawable(*value)).map(|value| (value, value));
    ends.reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    Linear,
    /// Linear, with ticks only at whole numbers.
    Whole,
    Logarithmic,
    /// Seconds since 1970.
    Date,
}

impl Scale {
    pub fn of(values: &[f64]) -> Self {
        if values.iter().all(|value| !is_drawable(*value) || value.fract() == 0.0) {
            Self::Whole
        } else {
            Self::Linear
        }
    }

    /// Logarithmic for settings such as 0.1, 1, 10, 100, which would otherwise crowd at one end.
    pub fn of_settings(values: &[f64]) -> Self {
        let Some((low, high)) = extent(values.iter().copied()) else { return Self::Linear };
        let crowded = values.iter().filter(|&&value| value - low < (high - low) / 5.0).count();
        let is_geometric = low > 0.0 && high >= 20.0 * low && values.len() > 2 && 2 * crowded >= values.len();
        if is_geometric { Self::Logarithmic } else { Self::of(values) }
    }

    fn straighten(self, value: f64) -> f64 {
        if self == Self::Logarithmic { value.log10() } else { value }
    }
}

#[derive(Clone, Debug)]
pub struct Axis {
    pub title: String,
    scale: Scale,
    /// The ends, as logarithms on a logarithmic scale.
    low: f64,
    high: f64,
}

impl Axis {
    /// An axis that just holds the values.
    pub fn tight(title: impl Into<String>, scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        let ends = extent(values.into_iter().map(|value| scale.straighten(value)));
        let (mut low, mut high) = ends.unwrap_or((0.0, 1.0));
        if high - low <= (high.abs() * 1e-13).max(1e-290) {
            let reach = match scale {
                Scale::Date => DAY,
                Scale::Linear if high.abs() > 1e-280 => high.abs() / 10.0,
                _ => 1.0,
            };
            let reach = reach.max(high.abs() * 1e-9);
            (low, high) = (low - reach, high + reach);
        }
        Self { title: title.into(), scale, low, high }
    }

    /// An axis that holds the values with a margin.
    pub fn around(title: impl Into<String>, scale: Scale, values: impl IntoIterator<Item = f64>) -> Self {
        Self::tight(title, scale, values).widened(0.05)
    }

    /// From 0 to 1.
    pub fn unit(title: impl Into<String>) -> Self {
        Self::tight(title, Scale::Linear, [0.0, 1.0]).widened(0.015)
    }

    pub fn untitled(&self) -> Self {
        Self { title: String::new(), ..*self }
    }

    pub fn widened(self, share: f64) -> Self {
        let margin = (self.high - self.low) * share;
        Self { low: self.low - margin, high: self.high + margin, ..self }
    }

    /// How far along the axis a value lies, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        ((self.scale.straighten(value) - self.low) / (self.high - self.low)).clamp(0.0, 1.0)
    }

    /// The inverse of [`share`](Self::share), on any scale but the logarithmic.
    pub fn value(&self, share: f64) -> f64 {
        self.low + share * (self.high - self.low)
    }

    pub fn x(&self, area: Rect, value: f64) -> f64 {
        area.left + area.width * self.share(value)
    }

    pub fn y(&self, area: Rect, value: f64) -> f64 {
        area.bottom() - area.height * self.share(value)
    }

    fn ticks(&self, most: usize) -> Vec<(f64, String)> {
        let whole = |low: f64, high: f64| {
            let values = round_values(low, high, most.min((high - low + 1.0) as usize));
            let values = values.into_iter().filter(|value| (value - value.round()).abs() < 0.01);
            Vec::from_iter(values.map(f64::round))
        };
        match self.scale {
            Scale::Linear => labelled(round_values(self.low, self.high, most)),
            Scale::Whole => labelled(whole(self.low, self.high)),
            Scale::Date if self.high.max(-self.low) > 1e4 * YEAR => labelled(whole(self.low, self.high)),
            Scale::Date if self.high - self.low < 2.0 * DAY => {
                let minutes = if self.high - self.low < 7200.0 { 1.0 } else { 60.0 };
                let clock = |minute: f64| {
                    format!("{:02}:{:02}", (minute / 60.0).floor().rem_euclid(24.0), minute.rem_euclid(60.0))
                };
                let steps = whole(self.low / 60.0 / minutes, self.high / 60.0 / minutes);
                steps.into_iter().map(|step| (step * minutes * 60.0, clock(step * minutes))).collect()
            }
            Scale::Date if self.high - self.low > 3.0 * YEAR => {
                let years = whole(1970.0 + self.low / YEAR, 1970.0 + self.high / YEAR);
                years.into_iter().map(|year| ((year - 1970.0) * YEAR, year.to_string())).collect()
            }
            Scale::Date => {
                let days = whole(self.low / DAY, self.high / DAY);
                days.into_iter().map(|days| (days * DAY, day(days * DAY))).collect()
            }
            Scale::Logarithmic => {
                let few = 3.0 * (self.high - self.low) <= most as f64;
                let (powers, multiples) = match few {
                    true => (Vec::from_iter((self.low as i32 - 1..=self.high as i32).map(f64::from)), 3),
                    false => (whole(self.low, self.high), 1),
                };
                let values = powers.into_iter().flat_map(|power| {
                    [1.0, 2.0, 5.0].into_iter().take(multiples).map(move |times| times * 10_f64.powf(power))
                });
                let inside = values.filter(|value| (self.low..=self.high).contains(&value.log10()));
                inside.flat_map(|value| labelled(vec![value])).collect()
            }
        }
    }

    /// As many ticks as have room for their labels side by side.
    pub fn ticks_across(&self, length: f64) -> Vec<(f64, String)> {
        let fit = |ticks: &Vec<(f64, String)>| {
            let room = Font::SMALL.widest(ticks.iter().map(|tick| &tick.1)) + 12.0;
            ticks.windows(2).all(|pair| (self.share(pair[1].0) - self.share(pair[0].0)) * length >= room)
        };
        let most = (length / 45.0).clamp(4.0, 9.0) as usize;
        (1..=most).rev().map(|most| self.ticks(most)).find(fit).unwrap_or_default()
    }

    pub fn ticks_up(&self, length: f64) -> Vec<(f64, String)> {
        self.ticks((length / 36.0).clamp(4.0, 8.0) as usize)
    }

    /// The room that [`draw_left`](Self::draw_left) needs.
    pub fn left_margin(&self, height: f64) -> f64 {
        let labels = Font::SMALL.widest(self.ticks_up(height).iter().map(|tick| &tick.1));
        labels.max(16.0) + if self.title.is_empty() { 7.0 } else { 30.0 }
    }

    pub fn draw_columns(&self, canvas: &Canvas<'_>, area: Rect) {
        for (value, _) in self.ticks_across(area.width) {
            let x = self.x(area, value);
            canvas.line([(x, area.top), (x, area.bottom())], GRID, 1.0);
        }
    }

    pub fn draw_rows(&self, canvas: &Canvas<'_>, area: Rect) {
        for (value, _) in self.ticks_up(area.height) {
            let y = self.y(area, value);
            canvas.line([(area.left, y), (area.right(), y)], GRID, 1.0);
        }
    }

    /// Draws the axis under `area`, and returns where it ended.
    pub fn draw_below(&self, canvas: &Canvas<'_>, area: Rect) -> f64 {
        let bottom = area.bottom();
        canvas.line([(area.left, bottom), (area.right(), bottom)], GREY, 1.0);
        for (value, label) in self.ticks_across(area.width) {
            let (x, half) = (self.x(area, value), Font::SMALL.width(&label) / 2.0);
            canvas.line([(x, bottom), (x, bottom + 3.0)], GREY, 1.0);
            let centre = x.min(area.right() + 6.0 - half).max(area.left - 6.0 + half);
            canvas.text(&label, (centre, bottom + 12.0), Font::SMALL.centred(), f64::INFINITY);
        }
        canvas.text(&self.title, (area.centre().0, bottom + 31.0), Font::LABEL.centred(), area.width + 8.0);
        bottom + if self.title.is_empty() { TICKS_HEIGHT } else { AXIS_HEIGHT }
    }

    /// Draws the axis between `left` and `area`.
    pub fn draw_left(&self, canvas: &Canvas<'_>, area: Rect, left: f64) {
        for (value, label) in self.ticks_up(area.height) {
            canvas.text(&label, (area.left - 6.0, self.y(area, value)), Font::SMALL.ending(), f64::INFINITY);
        }
        canvas.text(
            &self.title,
            (left + 7.0, area.centre().1),
            Font::LABEL.centred().upright(),
            area.height + 8.0,
        );
    }
}

/// At most about `most` evenly spaced round numbers between two different ends.
pub fn round_values(low: f64, high: f64, most: usize) -> Vec<f64> {
    // plotters compares with a fixed epsilon, so it is given a range of ordinary size near zero.
    let unit = 10_f64.powf((high - low).log10().floor());
    let origin = (low / unit / 10.0).floor() * 10.0;
    let (start, end) = (low / unit - origin - 1e-9, high / unit - origin + 1e-9);
    let mut steps = RangedCoordf64::from(start..end).key_points(most);
    // Its rounding can lose the last one.
    if let [.., before, last] = steps[..] {
        steps.extend(Some(2.0 * last - before).filter(|next| *next <= end));
    }
    steps.into_iter().map(|step| (origin + (step * 1e3).round() / 1e3) * unit).collect()
}

/// Labels with just the digits that tell neighbours apart.
fn labelled(values: Vec<f64>) -> Vec<(f64, String)> {
    let power = |value: f64| if value > 0.0 { (value * 1.01).log10().floor() as i32 } else { 0 };
    let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
    let step = power(if let [first, second, ..] = values[..] { second - first } else { largest });
    let is_plain =
        (-4..7).contains(&power(largest)) || (step < power(largest) - 3 && (-4..7).contains(&step));
    let label = |value: f64| match value {
        0.0 => "0".to_owned(),
        _ if is_plain => grouped(&format!("{value:.*}", (-step).max(0) as usize)),
        _ => format!("{value:.*e}", (power(value.abs()) - step).max(0) as usize),
    };
    values.into_iter().map(|value| (value, label(value).replace('-', "−"))).collect()
}

/// The area between two axes.
pub struct Frame<'a> {
    pub area: Rect,
    pub x: &'a Axis,
    pub y: &'a Axis,
}

impl<'a> Frame<'a> {
    /// A frame across the canvas, whose height is about `shape` times its width.
    pub fn across(canvas: &Canvas<'_>, top: f64, shape: f64, x: &'a Axis, y: &'a Axis) -> Self {
        let height = ((canvas.width - 60.0) * shape).clamp(200.0, 560.0);
        let left = y.left_margin(height);
        Self { area: Rect::new(left, top + 6.0, canvas.width - left - 8.0, height), x, y }
    }

    pub fn at(&self, (x, y): Point) -> Point {
        (self.x.x(self.area, x), self.y.y(self.area, y))
    }

    /// The pixel that lies these shares of the way along each axis.
    pub fn at_shares(&self, (x, y): Point) -> Point {
        (self.area.left + x * self.area.width, self.area.bottom() - y * self.area.height)
    }

    pub fn draw_grid(&self, canvas: &Canvas<'_>) {
        self.x.draw_columns(canvas, self.area);
        self.y.draw_rows(canvas, self.area);
    }

    /// Returns where the axes ended.
    pub fn draw_axes(&self, canvas: &Canvas<'_>) -> f64 {
        self.y.draw_left(canvas, self.area, 0.0);
        self.x.draw_below(canvas, self.area)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn labels(scale: Scale, ends: [f64; 2]) -> Vec<String> {
        Axis::tight("", scale, ends).ticks(6).into_iter().map(|tick| tick.1).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(Scale::Linear, [0.0, 1.0]), ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
        assert_eq!(labels(Scale::Linear, [-1e-20, 1e-20])[..3], ["−1.0e−20", "−5e−21", "0"]);
        assert_eq!(round_values(1948.4, 1961.5, 9).last(), Some(&1960.0));
        assert_eq!(labels(Scale::Whole, [1.0, 3.0]), ["1", "2", "3"]);
        assert_eq!(labels(Scale::Whole, [1.7e9, 1.7e9 + 1.0]), ["1,700,000,000", "1,700,000,001"]);
        assert_eq!(labels(Scale::Logarithmic, [0.01, 100.0]), ["0.01", "0.1", "1", "10", "100"]);
        assert_eq!(labels(Scale::Date, [0.0, 2.0 * DAY]), ["1970-01-01", "1970-01-02", "1970-01-03"]);
        assert_eq!(labels(Scale::Date, [DAY + 3600.0, DAY + 10_800.0]), ["01:00", "02:00", "03:00"]);
    }

    proptest! {
        #[test]
        fn ticks_of_any_range_say_where_they_are(
            start in -9.0..9.0, power in -280..280, narrowing in 0..18, span in 0.0..9.0,
        ) {
            let low = start * 10_f64.powi(power);
            let axis = Axis::around("", Scale::Linear, [low, low + span * 10_f64.powi(power - narrowing)]);
            let ticks = axis.ticks(8);
            prop_assert!((2..=9).contains(&ticks.len()), "{ticks:?}");
            let (first, last, step) = (ticks[0].0, ticks[ticks.len() - 1].0, (ticks[1].0 - ticks[0].0) * 1.02);
            prop_assert!(first - step < axis.low && last + step > axis.high, "{ticks:?} on {axis:?}");
            for (value, label) in ticks {
                let read: f64 = label.replace('−', "-").replace(',', "").parse().unwrap();
                prop_assert!((read - value).abs() < (axis.high - axis.low) / 50.0, "{label} at {value}");
            }
        }
    }
}
