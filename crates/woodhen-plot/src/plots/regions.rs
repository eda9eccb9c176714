//! Where a classifier of two features predicts each class.

use std::any::Any;

use woodhen_core::{
    BoxedTransformerModel, ClassifierModel, Column, Dataset, Error, ErrorKind, Levels, Model, Result,
    TransformerModel, ndarray::Array2,
};
use woodhen_supervised::svm::SvmModel;

use super::{columns::rows_to_draw, groups, plane};
use crate::{
    Figure,
    draw::{
        contour::{Grid, inner_stretches},
        palette::Look,
        scatter::{Groups, Regions},
        text::count,
    },
};

const GRID: Grid = Grid { columns: 200, rows: 150 };
/// More rings than this would hide the rows.
const MOST_RINGS: usize = 500;

/// The regions in which a classifier of two numeric columns predicts each class, under the rows of `data`.
///
/// For a support vector machine, alone or at the end of a pipeline, it adds the margins, and rings the
/// support vectors if `data` is the table that it was fitted on. It asks the model about 30,000 points.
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
    let grid = Dataset::from_columns([
        (inputs.names().get(0), Column::numeric(GRID.points().map(|(x, _)| chart.x.value(x)))),
        (inputs.names().get(1), Column::numeric(GRID.points().map(|(_, y)| chart.y.value(y)))),
    ])?;

    let answer = model.classify(&grid.clone().with_monitor(data.monitor().clone()))?;
    let (winners, shares) = (answer.labels().indices(), answer.probabilities());
    let outlines = |class: usize| {
        // The lead in probability places the boundary between grid points; the label decides its side.
        GRID.outlines(|at| {
            let rivals = shares.row(at).into_iter().enumerate().filter(|(other, _)| *other != class);
            let lead = shares[[at, class]] - rivals.fold(0.0, |best, (_, share)| share.max(best));
            lead.abs().max(f64::MIN_POSITIVE).copysign(if winners[at] as usize == class { 1.0 } else { -1.0 })
        })
    };
    let areas = (0..model.classes().len()).map(|class| (Look::nth(class).colour, outlines(class))).collect();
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
        regions.support_rows = support_rows(model, &labelled)?;
        regions.support_rows.retain(|&row| !chart.xs[row].is_nan() && !chart.ys[row].is_nan());
        if regions.support_rows.len() > MOST_RINGS {
            let found = count(std::mem::take(&mut regions.support_rows).len(), "support vector");
            unringed = Some(format!("The {found} are too many to ring."));
        }
    }
    chart.regions = Some(regions);
    let title = format!(
        "Decision regions{}",
        inputs.target_name().map(|name| format!(" for {name}")).unwrap_or_default()
    );
    Ok(plane::figure_of(title, "Shading is the predicted class, and markers are the true one.", chart)
        .remark(unringed))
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
fn support_rows(model: &dyn Model, data: &Dataset) -> Result<Vec<usize>> {
    /// Far more than a solver's tolerance.
    const SLACK: f64 = 0.25;
    let (Ok(Some((svm, values))), Some(target)) = (machine_values(model, data), data.target()) else {
        return Ok(Vec::new());
    };
    let (classes, sides) = (target.clone().into_recoded(&Levels::new(svm.classes())?)?, svm.sides());
    let supports = |row: usize, class: &str| {
        sides.iter().zip(values.row(row)).any(|(&(negative, positive), value)| match class == positive {
            true => *value <= 1.0 + SLACK,
            false => negative.is_none_or(|negative| negative == class) && *value >= -1.0 - SLACK,
        })
    };
    let drawn = Vec::from_iter(
        (0..data.n_rows()).filter(|&row| data.weights().is_none_or(|weights| weights[row] > 0.0)),
    );
    let place = |&row: &usize| {
        drawn.binary_search(&row).ok().filter(|_| classes.get(row).is_some_and(|class| supports(row, class)))
    };
    Ok(svm.support_rows().iter().map(place).collect::<Option<_>>().unwrap_or_default())
}
