//! A small frame for each group, with its density over the silhouette of all the rows.

use super::{
    axis::{Axis, Frame},
    canvas::{Canvas, Font, Rect},
    contour::{Grid, joined},
    palette::{GRID, Look},
    scatter::{Cloud, Groups},
};

const SILHOUETTE: Grid = Grid { columns: 30, rows: 24 };
const GUTTER: f64 = 10.0;
const HEADING: f64 = 22.0;

/// Returns where it ended.
pub fn draw(canvas: &Canvas<'_>, top: f64, [x, y]: [&Axis; 2], cloud: &Cloud<'_>) -> f64 {
    let names = &cloud.groups.names;
    let (mut members, mut occupied) =
        (vec![Vec::new(); names.len()], vec![false; SILHOUETTE.columns * SILHOUETTE.rows]);
    for row in cloud.rows() {
        members[cloud.groups.of_row[row]].push(row);
        occupied[SILHOUETTE.nearest((x.share(cloud.xs[row]), y.share(cloud.ys[row])))] = true;
    }
    let silhouette = SILHOUETTE.outlines(|at| if occupied[at] { 1.0 } else { -1.0 });
    let one_colour = Groups { looks: vec![Look::nth(0); names.len()], ..cloud.groups.clone() };

    let rows = names.len().div_ceil(((canvas.width - 40.0) / 125.0).max(3.0) as usize);
    let columns = names.len().div_ceil(rows);
    let height = ((canvas.width - 40.0) / columns as f64 * 0.75).round();
    let left = y.left_margin(height);
    let width = (canvas.width - left - 6.0 + GUTTER) / columns as f64 - GUTTER;
    let [bare_x, bare_y] = [x, y].map(Axis::untitled);
    for (group, members) in members.into_iter().enumerate() {
        let (column, row) = ((group % columns) as f64, (group / columns) as f64);
        let area = Rect::new(
            left + column * (width + GUTTER),
            top + HEADING + row * (height + HEADING),
            width,
            height,
        );
        let frame = Frame { area, x, y };
        canvas.text(&names[group], (area.left, area.top - 9.0), Font::LABEL.size(11.0).bold(true), width);
        canvas.polygon(joined(&silhouette).map(|point| frame.at_shares(point)), GRID);
        Cloud { groups: &one_colour, ..*cloud }.draw_density(canvas, &frame, members.into_iter());
        canvas.outline(area, GRID);
        if group % columns == 0 {
            bare_y.draw_left(canvas, area, 0.0);
        }
        if group + columns >= names.len() {
            bare_x.draw_below(canvas, area);
        }
    }
    let (depth, font) = (rows as f64 * (height + HEADING), Font::LABEL.centred());
    canvas.text(&y.title, (7.0, top + depth / 2.0), font.upright(), depth);
    canvas.text(&x.title, ((left + canvas.width) / 2.0, top + depth + 31.0), font, canvas.width - left);
    top + depth + 40.0
}
