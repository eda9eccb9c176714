//! A dendrogram on its side, so that its leaves' names read across.

use super::{
    Chart,
    axis::{Axis, Scale},
    canvas::{Canvas, Font, Rect},
    legend::{self, Glyph, Key},
    palette::{INK, MUTED, RGBColor, tint},
};

/// A row, or a subtree that is too fine to draw.
pub struct Tip {
    pub name: String,
    /// The subtree's height, if it is one.
    pub height: Option<f64>,
    pub colour: RGBColor,
}

/// With `n` tips, a child below `n` is a tip and join `i` is node `n + i`.
pub struct Join {
    pub children: [usize; 2],
    pub height: f64,
    pub colour: RGBColor,
}

pub struct Dendrogram {
    /// From top to bottom.
    pub tips: Vec<Tip>,
    /// Each after its children.
    pub joins: Vec<Join>,
    pub cut: Option<f64>,
    pub keys: Vec<Key>,
}

impl Chart for Dendrogram {
    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let heights =
            self.joins.iter().map(|join| join.height).chain(self.tips.iter().filter_map(|tip| tip.height));
        let axis = Axis::tight(
            "Distance at which clusters join",
            Scale::Linear,
            heights.map(|top| top * 1.02).chain([0.0]),
        );
        let names = Font::SMALL.widest(self.tips.iter().map(|tip| &tip.name)).min(canvas.width * 0.36);
        let pitch = (280.0 / self.tips.len() as f64).clamp(13.0, 28.0);
        let area = Rect::new(
            names + 8.0,
            top + 4.0,
            canvas.width - names - 16.0,
            pitch * self.tips.len() as f64 + 4.0,
        );
        axis.draw_columns(canvas, area);

        let mut nodes = Vec::new();
        for (line, tip) in self.tips.iter().enumerate() {
            let (x, y) = (axis.x(area, tip.height.unwrap_or(0.0)), area.top + (line as f64 + 0.5) * pitch);
            let font = Font::SMALL.colour(if tip.height.is_some() { MUTED } else { INK });
            canvas.text(&tip.name, (area.left - 6.0, y), font.ending(), names);
            if tip.height.is_some() {
                let half = pitch * 0.4;
                canvas
                    .polygon([(area.left, y - half), (x, y), (area.left, y + half)], tint(tip.colour, 0.55));
            }
            nodes.push(((x, y), tip.colour));
        }
        for join in &self.joins {
            let (x, children) = (axis.x(area, join.height), join.children.map(|child| nodes[child]));
            let [upper, lower] = children.map(|((_, y), _)| y);
            children.into_iter().for_each(|(from, colour)| canvas.line([from, (x, from.1)], colour, 1.5));
            canvas.line([(x, upper), (x, lower)], join.colour, 1.5);
            nodes.push(((x, (upper + lower) / 2.0), join.colour));
        }

        let mut keys = self.keys.clone();
        if let Some(x) = self.cut.map(|height| axis.x(area, height)) {
            canvas.dashed([(x, area.top), (x, area.bottom())], MUTED, 1.2);
            keys.push(Key::new(Glyph::Dashes, "cut"));
        }
        legend::draw(canvas, axis.draw_below(canvas, area), &keys)
    }
}
