//! The outlines of where a sampled field is positive, by marching squares.

use std::collections::BTreeMap;

use super::canvas::Point;

/// A grid that spans the unit square, row after row from the bottom.
#[derive(Clone, Copy)]
pub struct Grid {
    pub columns: usize,
    pub rows: usize,
}

type Node = (isize, isize);
/// An edge that an outline crosses: its node inside the region, and its node outside.
type Crossing = (Node, Node);

impl Grid {
    pub fn points(self) -> impl Iterator<Item = Point> {
        (0..self.rows * self.columns)
            .map(move |at| self.point((at % self.columns) as f64, (at / self.columns) as f64))
    }

    fn point(self, column: f64, row: f64) -> Point {
        (column / (self.columns - 1) as f64, row / (self.rows - 1) as f64)
    }

    /// Closed loops, each ending where it began, around the points at which `field` is positive. Where a
    /// region meets the edge of the square, its loop follows that edge.
    pub fn outlines(self, field: impl Fn(usize) -> f64) -> Vec<Vec<Point>> {
        let (columns, rows) = (self.columns as isize, self.rows as isize);
        let values: Vec<f64> = (0..self.columns * self.rows).map(field).collect();
        let value = |(x, y): Node| match (0..columns).contains(&x) && (0..rows).contains(&y) {
            true => values[(y * columns + x) as usize],
            false => f64::NEG_INFINITY,
        };
        let mut next: BTreeMap<Crossing, Crossing> = BTreeMap::new();
        for (x, y) in (-1..rows).flat_map(|y| (-1..columns).map(move |x| (x, y))) {
            let corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)];
            let inside = corners.map(|corner| value(corner) > 0.0);
            // Going round the cell, each way out of the region is joined to the next way in.
            for out in (0..4).filter(|&at| inside[at] && !inside[(at + 1) % 4]) {
                let back = (out + 2..out + 4).find(|&at| inside[at % 4]).unwrap_or(out + 4);
                next.insert(
                    (corners[out], corners[(out + 1) % 4]),
                    (corners[back % 4], corners[(back - 1) % 4]),
                );
            }
        }
        let place = |(inner, outer): Crossing| {
            let share = value(inner) / (value(inner) - value(outer));
            let share = if share.is_nan() { 0.0 } else { share };
            let between = |from: isize, to: isize| from as f64 + share * (to - from) as f64;
            self.point(between(inner.0, outer.0), between(inner.1, outer.1))
        };
        let mut loops = Vec::new();
        while let Some((start, mut crossing)) = next.pop_first() {
            let mut points = vec![place(start), place(crossing)];
            while let Some(following) = next.remove(&crossing) {
                crossing = following;
                points.push(place(crossing));
            }
            loops.push(points);
        }
        loops
    }
}

/// The stretches of the loops that are off the edge of the square.
pub fn inner_stretches(loops: &[Vec<Point>]) -> Vec<Vec<Point>> {
    let on_edge = |(x, y): Point| x == 0.0 || x == 1.0 || y == 0.0 || y == 1.0;
    let joined = |from: &Point, to: &Point| !(on_edge(*from) && on_edge(*to));
    let stretches = loops.iter().flat_map(|points| points.chunk_by(joined));
    stretches.filter(|stretch| stretch.len() > 1).map(<[Point]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Grid = Grid { columns: 41, rows: 31 };

    #[test]
    fn a_ring_has_two_round_outlines() {
        let radius = |(x, y): Point| (x - 0.5).hypot(y - 0.5);
        let points: Vec<Point> = GRID.points().collect();
        let loops = GRID.outlines(|at| 0.1 - (radius(points[at]) - 0.31).abs());
        assert_eq!(loops.len(), 2);
        for (outline, expected) in loops.iter().zip([0.41, 0.21]) {
            assert_eq!(outline.first(), outline.last());
            assert!(outline.iter().all(|&point| (radius(point) - expected).abs() < 1e-3));
        }
    }

    #[test]
    fn a_half_plane_has_a_straight_boundary_from_edge_to_edge() {
        let points: Vec<Point> = GRID.points().collect();
        let boundary = inner_stretches(&GRID.outlines(|at| points[at].0 - 0.33)).concat();
        assert!(boundary.iter().all(|point| (point.0 - 0.33).abs() < 1e-12));
        assert!([0.0, 1.0].iter().all(|end| boundary.iter().any(|point| point.1 == *end)));
    }
}
