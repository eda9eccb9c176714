//! A decision tree: as boxes from the top down if there is room, and else as an outline.

use super::{
    Chart, FULL_WIDTH, USUAL_WIDTH,
    canvas::{Canvas, Font, Rect},
    legend::{self, Key},
    palette::{GREY, GRID, INK, RGBColor, WHITE, tint},
    text::{amount, count},
};

const LEAF_WIDTH: f64 = 112.0;
const BOX_HEIGHT: f64 = 50.0;
const LEVEL_HEIGHT: f64 = 98.0;
const LINE_HEIGHT: f64 = 22.0;

pub struct Node {
    /// The position of its parent, which the root lacks.
    pub parent: Option<usize>,
    pub depth: usize,
    /// What a row's cell in the parent's column must be to come here.
    pub branch: String,
    /// The column that it asks about, if its children are drawn.
    pub question: Option<String>,
    pub answer: String,
    pub colour: RGBColor,
    /// The pieces of its bar, which add up to at most 1.
    pub shares: Vec<(RGBColor, f64)>,
    pub rows: usize,
    /// The leaves at or under it.
    pub leaves: usize,
}

impl Node {
    fn is_folded(&self) -> bool {
        self.question.is_none() && self.leaves > 1
    }

    fn draw_bar(&self, canvas: &Canvas<'_>, bar: Rect) {
        canvas.fill(bar, GRID);
        let mut left = bar.left;
        for &(colour, share) in self.shares.iter().filter(|(_, share)| *share > 0.0) {
            canvas.fill(Rect { left, width: bar.width * share, ..bar }, colour);
            left += bar.width * share;
        }
    }
}

pub struct Tree {
    /// Each node comes before its first subtree, and that before its second.
    pub nodes: Vec<Node>,
    pub keys: Vec<Key>,
}

impl Tree {
    /// The width that boxes need. Folded branches and long conditions need the outline's lines.
    fn boxes_width(&self) -> Option<f64> {
        let branches = Font::SMALL.widest(self.nodes.iter().map(|node| &node.branch));
        let names = self.nodes.iter().map(|node| node.question.as_ref().unwrap_or(&node.answer));
        let slot = LEAF_WIDTH.max(branches + 10.0).max(Font::LABEL.bold(true).widest(names) + 16.0);
        let width = self.nodes[0].leaves as f64 * slot;
        (!self.nodes.iter().any(Node::is_folded)).then_some(width)
    }

    fn depth(&self) -> f64 {
        self.nodes.iter().map(|node| node.depth).max().unwrap_or(0) as f64
    }

    fn draw_boxes(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let slot = canvas.width / self.nodes[0].leaves as f64;
        let (mut centres, mut right) = (vec![0.0; self.nodes.len()], canvas.width);
        for (at, node) in self.nodes.iter().enumerate().rev() {
            if node.question.is_none() {
                centres[at] = right - slot / 2.0;
                right -= slot;
            }
            if let Some(parent) = node.parent {
                centres[parent] += centres[at] / 2.0;
            }
        }
        for (node, &x) in self.nodes.iter().zip(&centres) {
            let (name, font) =
                (node.question.as_ref().unwrap_or(&node.answer), Font::LABEL.bold(true).centred());
            let width = (font.width(name) + 20.0).max(104.0).min(slot - 8.0);
            let rect =
                Rect::new(x - width / 2.0, top + 6.0 + node.depth as f64 * LEVEL_HEIGHT, width, BOX_HEIGHT);
            if let Some(from) = node.parent.map(|parent| centres[parent]) {
                let (start, fork) = (rect.top - LEVEL_HEIGHT + BOX_HEIGHT, rect.top - 36.0);
                canvas.line([(from, start), (from, fork), (x, fork), (x, rect.top)], GREY, 1.2);
                canvas.fill(Rect::new(x - 3.0, rect.top - 26.0, 6.0, 16.0), WHITE);
                canvas.text(&node.branch, (x, rect.top - 18.0), Font::SMALL.colour(INK).centred(), slot);
            }
            let is_leaf = node.question.is_none();
            canvas.fill(rect, if is_leaf { tint(node.colour, 0.15) } else { WHITE });
            canvas.outline(rect, if is_leaf { node.colour } else { GREY });
            canvas.text(name, (x, rect.top + 13.0), font, width - 6.0);
            canvas.text(&count(node.rows, "row"), (x, rect.top + 28.0), Font::SMALL.centred(), width);
            node.draw_bar(canvas, Rect { top: rect.bottom() - 11.0, height: 5.0, ..rect.inset(7.0) });
        }
        top + 12.0 + self.depth() * LEVEL_HEIGHT + BOX_HEIGHT
    }

    fn draw_outline(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let narrow = canvas.width < USUAL_WIDTH;
        let bold = Font::LABEL.bold(true);
        let rows = Font::SMALL.width(&amount(self.nodes[0].rows as f64)).max(26.0);
        let answers =
            bold.widest(self.nodes.iter().map(|node| &node.answer)).max(44.0).min(canvas.width * 0.22);
        let bar_width = if narrow { 28.0 } else { 90.0 };
        let bar_left = canvas.width - rows - 10.0 - bar_width;
        let answer_left = bar_left - 8.0 - answers;
        let indent = (answer_left * 0.3 / self.depth().max(1.0)).min(18.0);
        let place = |at: usize| (self.nodes[at].depth as f64 * indent, top + (at as f64 + 1.5) * LINE_HEIGHT);

        canvas.text("predicts", (answer_left, top + 10.0), Font::SMALL, f64::INFINITY);
        canvas.text("rows", (canvas.width - 3.0, top + 10.0), Font::SMALL.ending(), f64::INFINITY);
        for (at, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.question.is_none()) {
            let (x, y) = place(at);
            canvas.fill(Rect::new(x + 2.0, y - 10.0, canvas.width - x - 2.0, 20.0), tint(node.colour, 0.1));
            canvas.text(&node.answer, (answer_left, y), bold, answers);
        }
        for (at, node) in self.nodes.iter().enumerate() {
            let (x, y) = place(at);
            let mut column = "all rows";
            if let Some(parent) = node.parent {
                let (from_x, from_y) = place(parent);
                let stem = from_x + (indent / 2.0).min(9.0);
                canvas.line([(stem, from_y + 9.0), (stem, y), (x + 2.0, y)], GREY, 1.0);
                column = self.nodes[parent].question.as_deref().unwrap_or_default();
            }
            let folded = match node.is_folded() {
                true if narrow => "+".to_owned(),
                true => format!("+ {} leaves", amount(node.leaves as f64)),
                false => String::new(),
            };
            let room = answer_left - x - 20.0 - Font::SMALL.width(&folded);
            // The name gives way first, so that the comparison is not lost.
            let name_room = (room - Font::LABEL.width(&node.branch) - 4.0).max(room * 0.45);
            let name = canvas.text(column, (x + 5.0, y), Font::LABEL, name_room) + 4.0;
            let end =
                x + 5.0 + name + canvas.text(&node.branch, (x + 5.0 + name, y), Font::LABEL, room - name);
            canvas.text(&folded, (end + 7.0, y), Font::SMALL, f64::INFINITY);
            node.draw_bar(canvas, Rect::new(bar_left, y - 4.0, bar_width, 8.0));
            canvas.text(
                &amount(node.rows as f64),
                (canvas.width - 3.0, y),
                Font::SMALL.ending(),
                f64::INFINITY,
            );
        }
        top + (self.nodes.len() + 1) as f64 * LINE_HEIGHT + 2.0
    }
}

impl Chart for Tree {
    fn width(&self) -> f64 {
        self.boxes_width().filter(|width| *width <= FULL_WIDTH).map_or(720.0, |width| width.max(USUAL_WIDTH))
    }

    fn draw(&self, canvas: &Canvas<'_>, top: f64) -> f64 {
        let bottom = match self.boxes_width() {
            Some(width) if width <= canvas.width + 1.0 => self.draw_boxes(canvas, top),
            _ => self.draw_outline(canvas, top),
        };
        legend::draw(canvas, bottom, &self.keys)
    }
}
