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

impl Grid {
    pub fn points(self) -> impl Iterator<Item = Point> {
        (0..self.rows * self.columns).map(move |at| self.point(at))
    }

    /// The position among the [`points`](Self::points) of the nearest to `point`.
    pub fn nearest(self, (x, y): Point) -> usize {
        let step = |share: f64, count: usize| (share * (count - 1) as f64).round() as usize;
        step(y, self.rows) * self.columns + step(x, self.columns)
    }

    pub fn point(self, at: usize) -> Point {
        let (column, row) = (at % self.columns, at / self.columns);
        (column as f64 / (self.columns - 1) as f64, row as f64 / (self.rows - 1) as f64)
    }

    fn index(self, (x, y): Node) -> Option<usize> {
        let (x, y) = (usize::try_from(x).ok()?, usize::try_from(y).ok()?);
        (x < self.columns && y < self.rows).then_some(y * self.columns + x)
    }

    /// Closed loops, each ending where it began, around the points that are `inside`. Each step is a point
    /// inside and its neighbour outside, or the same point twice at the edge of the square.
    pub fn crossings(self, inside: impl Fn(usize) -> bool) -> Vec<Vec<[usize; 2]>> {
        let inside = Vec::from_iter((0..self.columns * self.rows).map(inside));
        let (columns, rows) = (self.columns as isize, self.rows as isize);
        let mut next: BTreeMap<[Node; 2], [Node; 2]> = BTreeMap::new();
        for (x, y) in (-1..rows).flat_map(|y| (-1..columns).map(move |x| (x, y))) {
            let corners = [(x, y), (x + 1, y), (x + 1, y + 1), (x, y + 1)];
            let inside = corners.map(|corner| self.index(corner).is_some_and(|at| inside[at]));
            // Going round the cell, each way out of the region is joined to the next way in.
            for out in (0..4).filter(|&at| inside[at] && !inside[(at + 1) % 4]) {
                let back = (out + 2..out + 4).find(|&at| inside[at % 4]).unwrap_or(out + 4);
                next.insert(
                    [corners[out], corners[(out + 1) % 4]],
                    [corners[back % 4], corners[(back - 1) % 4]],
                );
            }
        }
        let indices = |[inner, outer]: [Node; 2]| {
            let inner = self.index(inner).unwrap_or_default();
            [inner, self.index(outer).unwrap_or(inner)]
        };
        let mut loops = Vec::new();
        while let Some((start, mut crossing)) = next.pop_first() {
            let mut steps = vec![indices(start), indices(crossing)];
            while let Some(following) = next.remove(&crossing) {
                crossing = following;
                steps.push(indices(crossing));
            }
            loops.push(steps);
        }
        loops
    }

    /// The loops around where a smooth `field` is positive.
    pub fn outlines(self, field: impl Fn(usize) -> f64) -> Vec<Vec<Point>> {
        let place = |[inner, outer]: [usize; 2]| {
            let share = field(inner) / (field(inner) - field(outer));
            between([inner, outer].map(|at| self.point(at)), if share.is_finite() { share } else { 0.0 })
        };
        let loops = self.crossings(|at| field(at) > 0.0);
        loops.into_iter().map(|steps| steps.into_iter().map(place).collect()).collect()
    }
}

pub fn between([from, to]: [Point; 2], share: f64) -> Point {
    (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
}

/// One outline that returns to its start after each loop, so that inner loops make holes when it is filled.
pub fn joined(loops: &[Vec<Point>]) -> impl Iterator<Item = Point> {
    loops.iter().flat_map(|points| points.iter().chain(&loops[0][..1])).copied()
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
