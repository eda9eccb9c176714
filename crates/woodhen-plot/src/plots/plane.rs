//! Rows as points in two dimensions.

use woodhen_core::{Assignments, ColumnRef, Dataset, Error, Kind, Result, Transformer, TransformerModel};
use woodhen_preprocess::{Pca, Prepare};

use super::{
    columns::{numbers, rows_to_draw, sample},
    groups,
};
use crate::{
    Figure,
    draw::{
        axis::{Axis, Scale},
        scatter::{Groups, MOST_MARKERS, Scatter},
        text::count,
    },
};

/// One numeric column against another, coloured by the target.
///
/// ```
/// let penguins = woodhen_io::datasets::penguins();
/// let figure = woodhen_plot::scatter(&penguins, "bill_length_mm", "bill_depth_mm")?;
/// assert!(figure.to_svg().contains("Not shown: 2 rows"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn scatter(data: &Dataset, x: impl Into<ColumnRef>, y: impl Into<ColumnRef>) -> Result<Figure> {
    let data = rows_to_draw(data)?;
    let columns = [data.names().position(x)?, data.names().position(y)?];
    let chart = of_columns(&data, columns, groups::of_target(&data))?;
    let title = format!("{} against {}{}", chart.y.title, chart.x.title, groups::by_target(&data));
    Ok(figure_of(title, "", chart))
}

/// The rows in two dimensions, coloured by their class, or by the quarter of a numeric target.
///
/// Two numeric columns are drawn as they are. Any other table is readied by [`Prepare`], and drawn on
/// its first two principal components.
pub fn classes(data: &Dataset) -> Result<Figure> {
    let data = rows_to_draw(data)?;
    in_two_dimensions(format!("Rows{}", groups::by_target(&data)), &data, groups::of_target(&data))
}

/// The rows in two dimensions, as by [`classes`], coloured by their cluster. Noise is grey.
pub fn clusters(data: &Dataset, assignments: &Assignments) -> Result<Figure> {
    if assignments.len() != data.n_rows() {
        let (assigned, rows) = (count(assignments.len(), "row"), count(data.n_rows(), "row"));
        return Err(Error::data(format!(
            "the clusters are of {assigned} but the table has {rows}; give the table that was clustered"
        )));
    }

    let groups = groups::of_clusters(assignments, &Vec::from_iter(data.weighted_positions()));
    in_two_dimensions("Rows by cluster".into(), &rows_to_draw(data)?, groups)
}

fn in_two_dimensions(title: String, data: &Dataset, groups: Groups) -> Result<Figure> {
    match (data.n_columns(), data.non_numeric().count()) {
        (2, 0) => Ok(figure_of(title, "", of_columns(data, [0, 1], groups)?)),
        (1, 0) => {
            let mut chart = of_columns(data, [0, 0], groups)?;
            chart.ys = (0..data.n_rows()).map(|row| data.source_row(row) as f64).collect();
            chart.y = Axis::around("Row", Scale::Whole, chart.ys.iter().copied());
            Ok(figure_of(title, "", chart))
        }
        _ => on_components(title, data, groups),
    }
}

fn on_components(title: String, data: &Dataset, groups: Groups) -> Result<Figure> {
    // Words and names would swamp the other columns, so they count only when there is little else.
    let is_wordy = |kind: &Kind| kind.levels().is_none_or(|levels| levels.len() > 50);
    let wordy =
        Vec::from_iter(data.non_numeric().filter(|(_, kind)| is_wordy(kind)).map(|(column, _)| column));
    let data = if data.n_columns() - wordy.len() >= 2 { data.drop_columns(wordy)? } else { data.clone() };
    // Standardising sparse counts would make the rarest of them the largest.
    let as_given = data.is_sparse() && data.finite_matrix().is_ok();
    let ready = if as_given {
        data.clone()
    } else {
        Prepare::new().center(!data.is_sparse()).fit_transform(&data)?
    };
    if ready.n_columns() < 2 || ready.n_rows() < 3 {
        return Err(Error::data("principal components need two columns and three rows; draw `histograms`"));
    }
    let components = Pca::new(2).fit(&sample(&ready)?)?;
    let mut chart = of_columns(&components.transform(&ready)?, [0, 1], groups)?;
    for (at, axis) in [&mut chart.x, &mut chart.y].into_iter().enumerate() {
        let share = 100.0 * components.explained_variance_ratio()[at];
        axis.title = format!("Component {} ({share:.0}% of variance)", at + 1);
    }
    let scaled = !as_given && data.non_numeric().count() < data.n_columns();
    let has_text = data.non_numeric().any(|(_, kind)| kind == Kind::Text);
    let (words, scaled) =
        (if has_text { "the words of " } else { "" }, if scaled { ", standardised" } else { "" });
    let how = format!("Principal components of {words}{}{scaled}.", count(data.n_columns(), "column"));
    Ok(figure_of(title, &how, chart))
}

pub(super) fn of_columns(data: &Dataset, columns: [usize; 2], groups: Groups) -> Result<Scatter> {
    let variable = |column: usize| {
        let (cells, scale) = numbers(data, column)?;
        Ok::<_, Error>((Axis::around(data.names().get(column), scale, cells.iter().copied()), cells))
    };
    let ((x, xs), (y, ys)) = (variable(columns[0])?, variable(columns[1])?);
    Ok(Scatter { x, y, xs, ys, groups, guide: None, regions: None })
}

/// With a caption that accounts for every row.
pub(super) fn figure_of(title: String, caption: &str, chart: Scatter) -> Figure {
    let (drawn, missing) = (chart.n_points(), chart.xs.len() - chart.n_points());
    let grey = chart.is_crowded().then(|| "Grey is where any row lies.".to_owned());
    Figure::new(title, chart)
        .caption(caption)
        .remark(grey)
        .remark(
            (drawn > MOST_MARKERS).then(|| format!("Darker cells hold more of the {}.", count(drawn, "row"))),
        )
        .remark((missing > 0).then(|| format!("Not shown: {} with a missing value.", count(missing, "row"))))
}
