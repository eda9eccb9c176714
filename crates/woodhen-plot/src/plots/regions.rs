//! Where a classifier of two features predicts each class.

use std::any::Any;

use woodhen_core::{
    BoxedTransformerModel, ClassifierModel, Column, Dataset, Error, ErrorKind, Labels, Levels, Model, Result,
    TransformerModel, ndarray::Array2,
};
use woodhen_supervised::svm::SvmModel;

use super::{columns::rows_to_draw, groups, plane};
use crate::{
    Figure,
    draw::{
        canvas::Point,
        contour::{Grid, between, inner_stretches},
        palette::Look,
        scatter::{Area, Groups, Regions},
        text::count,
    },
};

const GRID: Grid = Grid { columns: 200, rows: 150 };
/// More rings than this would hide the rows.
const MOST_RINGS: usize = 500;

/// The regions in which a classifier of two numeric columns predicts each class, under the rows of `data`.
///
/// For a support vector machine, alone or at the end of a pipeline, it adds the margins, and rings the
/// support vectors if `data` is the table that it was fitted on. It asks the model about 30,000 points,
/// and more along the boundaries.
///
/// ```
/// use woodhen_core::Classifier;
/// use woodhen_supervised::prelude::Knn;
///
/// let flowers = woodhen_io::datasets::iris().select_columns([2, 3])?;
/// let figure = woodhen_plot::decision_regions(&Knn::new(5).fit(&flowers)?, &flowers)?;
/// assert!(figure.to_svg().contains("virginica"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn decision_regions(model: &impl ClassifierModel, data: &Dataset) -> Result<Figure> {
    draw(model, data)
}

fn draw(model: &dyn ClassifierModel, data: &Dataset) -> Result<Figure> {
    let inputs = model.inputs();
    if inputs.n_columns() != 2 || !inputs.non_numeric().is_empty() {
        let found =
            format!("{}, {} not numeric", count(inputs.n_columns(), "column"), inputs.non_numeric().len());
        let cure = "fit one on `data.select_columns([x, y])`";
        return Err(Error::data(format!(
            "decision regions need a model of two numeric columns, and this has {found}; {cure}"
        )));
    }
    if model.classes().len() > Look::DISTINCT {
        let found =
            format!("at most {} classes, and this model has {}", Look::DISTINCT, model.classes().len());
        return Err(Error::new(
            ErrorKind::Limit,
            format!("decision regions can show {found}; draw `classes`"),
        ));
    }
    let labelled = inputs.with_target_of(data).unwrap_or_else(|_| data.clone());
    let rows = rows_to_draw(&inputs.align(&labelled)?)?;
    let mut chart = plane::of_columns(&rows, [0, 1], true_classes(model, &rows))?;
    (chart.x, chart.y) = (chart.x.widened(0.02), chart.y.widened(0.02));
    let table_of = |points: &[Point]| -> Result<Dataset> {
        let xs = Column::numeric(points.iter().map(|point| chart.x.value(point.0)));
        let ys = Column::numeric(points.iter().map(|point| chart.y.value(point.1)));
        Ok(Dataset::from_columns(inputs.names().iter().zip([xs, ys]))?.with_monitor(data.monitor().clone()))
    };
    let areas = areas(model.classes().len(), &|points| model.predict(&table_of(points)?))?;
    let grid = table_of(&Vec::from_iter(GRID.points()))?;
    let (mut regions, mut unringed) = (Regions { areas, ..Regions::default() }, None);
    if let Some((svm, values)) = machine_values(model, &grid)? {
        let sides = svm.sides();
        for class in model.classes() {
            // A class is clear of the margins where every machine that knows it gives it more than 1.
            let signs = sides.iter().enumerate().filter_map(|(machine, &(negative, positive))| {
                (positive == class)
                    .then_some((machine, 1.0))
                    .or((negative == Some(class)).then_some((machine, -1.0)))
            });
            let signs = Vec::from_iter(signs);
            let clearance = |at: usize| {
                signs.iter().map(|&(machine, sign)| sign * values[[at, machine]]).fold(f64::MAX, f64::min)
            };
            regions.margins.extend(inner_stretches(&GRID.outlines(|at| clearance(at) - 1.0)));
        }
        regions.support_rows = support_rows(model, svm.support_rows(), &labelled)?;
        regions.support_rows.retain(|&row| !chart.xs[row].is_nan() && !chart.ys[row].is_nan());
        if regions.support_rows.len() > MOST_RINGS {
            let found = count(std::mem::take(&mut regions.support_rows).len(), "support vector");
            unringed = Some(format!("The {found} are too many to ring."));
        }
    }
    let borderless = regions.is_speckled().then(|| "The patches are too many to outline.".to_owned());
    chart.regions = Some(regions);
    let title = format!(
        "Decision regions{}",
        inputs.target_name().map(|name| format!(" for {name}")).unwrap_or_default()
    );
    Ok(plane::figure_of(title, "Shading is the predicted class, and markers are the true one.", chart)
        .remark(unringed)
        .remark(borderless))
}

/// Each class's area. Where the class changes between grid points, the place is found by
/// halving, which needs only labels and so is as sharp for a tree as for a smooth model.
fn areas(n_classes: usize, predict: &dyn Fn(&[Point]) -> Result<Labels>) -> Result<Vec<Area>> {
    const HALVINGS: usize = 4;
    let winners = predict(&Vec::from_iter(GRID.points()))?;
    let area = |class: usize| {
        let loops = GRID.crossings(|at| winners.indices()[at] as usize == class);
        let mut brackets = Vec::from_iter(loops.iter().flatten().map(|ends| ends.map(|at| GRID.point(at))));
        for _ in 0..if loops.is_empty() { 0 } else { HALVINGS } {
            let middles = Vec::from_iter(brackets.iter().map(|&ends| between(ends, 0.5)));
            for ((ends, middle), &winner) in
                brackets.iter_mut().zip(&middles).zip(predict(&middles)?.indices())
            {
                ends[usize::from(winner as usize != class)] = *middle;
            }
        }
        let mut places = brackets.into_iter().map(|ends| between(ends, 0.5));
        let loops = loops.iter().map(|steps| places.by_ref().take(steps.len()).collect()).collect();
        let won = GRID.points().zip(winners.indices()).filter(|(_, winner)| **winner as usize == class);
        Ok(Area { colour: Look::nth(class).colour, loops, inside: won.map(|(point, _)| point).collect() })
    };
    (0..n_classes).map(area).collect()
}

/// The rows' classes in the model's order, so that they have the colours of its regions.
fn true_classes(model: &dyn ClassifierModel, rows: &Dataset) -> Groups {
    let known = Levels::new(model.classes()).ok();
    let classes =
        rows.target().zip(known).and_then(|(target, known)| target.clone().into_recoded(&known).ok());
    let class = |row: usize| {
        Some(classes.as_ref()?.codes()[row] as usize).filter(|code| *code < model.classes().len())
    };
    groups::named(model.classes(), (0..rows.n_rows()).map(class), "other or unknown")
}

/// The support vector machine that makes the model's predictions, if one does, and its values on `data`.
fn machine_values<'a>(
    mut model: &'a dyn Model,
    data: &Dataset,
) -> Result<Option<(&'a SvmModel, Array2<f64>)>> {
    let mut data = data.clone();
    loop {
        if let Some(svm) = (model as &dyn Any).downcast_ref::<SvmModel>() {
            return Ok(Some((svm, svm.decision_values(&data)?)));
        }
        let mut parts = model.parts();
        let Some(last) = parts.pop() else { return Ok(None) };
        for part in parts {
            let Some(step) = (part as &dyn Any).downcast_ref::<BoxedTransformerModel>() else {
                return Ok(None);
            };
            data = step.transform(&data)?;
        }
        model = last;
    }
}

/// The support vectors' positions among the rows that are drawn. A machine knows them by their position in
/// its training table, so there are none unless each of those rows of `data` is on or within a margin.
fn support_rows(model: &dyn Model, rows: &[usize], data: &Dataset) -> Result<Vec<usize>> {
    /// Far more than a solver's tolerance.
    const SLACK: f64 = 0.25;
    // Only the rows in those places are scored, since a table may have millions of others.
    let Ok(placed) = data.select_rows(rows.iter().copied()) else { return Ok(Vec::new()) };
    let (Ok(Some((svm, values))), Some(target)) = (machine_values(model, &placed), placed.target()) else {
        return Ok(Vec::new());
    };
    let (classes, sides) = (target.clone().into_recoded(&Levels::new(svm.classes())?)?, svm.sides());
    let supports = |row: usize, class: &str| {
        sides.iter().zip(values.row(row)).any(|(&(negative, positive), value)| match class == positive {
            true => *value <= 1.0 + SLACK,
            false => negative.is_none_or(|negative| negative == class) && *value >= -1.0 - SLACK,
        })
    };
    let drawn = Vec::from_iter(data.weighted_positions());
    let place = |(at, &row): (usize, &usize)| {
        drawn.binary_search(&row).ok().filter(|_| classes.get(at).is_some_and(|class| supports(at, class)))
    };
    Ok(rows.iter().enumerate().map(place).collect::<Option<_>>().unwrap_or_default())
}
