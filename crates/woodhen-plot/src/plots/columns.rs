//! Histograms and the scatter matrix of a table.

use woodhen_core::{Column, ColumnRef, Dataset, Error, Kind, Notation, Result, display::quoted, random};
use woodhen_preprocess::FeatureFilter;

use super::{groups, shown_of};
use crate::{
    Figure,
    draw::{
        axis::{Axis, Scale, is_drawable},
        histogram::{Bins, Histogram, Histograms},
        pairs::{self, Pairs, Variable},
        scatter::Groups,
        text::count,
    },
};

const MOST_HISTOGRAMS: usize = 12;
/// The most bars of categories in a small panel, and in a figure of their own.
const FEW_CATEGORIES: usize = 7;
const MANY_CATEGORIES: usize = 30;
const MOST_PAIRED_COLUMNS: usize = 5;
/// The most rows that columns are ranked on, or components fitted to.
const MOST_STUDIED_ROWS: usize = 20_000;

/// The histogram of a column or of the target, with the classes stacked.
///
/// Categories get a bar each. With more than seven classes, each class gets a strip of its own.
///
/// ```
/// let figure = woodhen_plot::histogram(&woodhen_io::datasets::penguins(), "body_mass_g")?;
/// assert!(figure.to_svg().contains("Gentoo"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
pub fn histogram(data: &Dataset, column: impl Into<ColumnRef>) -> Result<Figure> {
    let (data, column) = (rows_to_draw(data)?, column.into());
    if let (ColumnRef::Name(name), Some(target)) = (&column, data.target())
        && data.target_name() == Some(name)
    {
        return target_histogram(&data, name, target);
    }
    let column = data.names().position(column)?;
    let groups = groups::of_target(&data);
    let most = if groups.repeat_colours() { FEW_CATEGORIES } else { MANY_CATEGORIES };
    let panel = count_column(&data, column, most, &groups)?;
    let title = format!("{}{}", panel.name, groups::by_target(&data));
    Ok(figure_of(title, vec![panel], groups, &data).remark(missing_rows(&data.column(column)?)))
}

/// Classes have the colours that they have elsewhere, and their bars name them.
fn target_histogram(data: &Dataset, name: &str, target: &Column) -> Result<Figure> {
    let (mut cells, mut groups) = (target.clone(), Groups::single(data.n_rows()));
    if groups::has_classes(data) {
        cells = Column::Categorical(cells.into_categories().ordered(true));
        groups = Some(groups::of_target(data)).filter(|classes| !classes.repeat_colours()).unwrap_or(groups);
        groups.names.iter_mut().for_each(String::clear);
    }
    let alone = Dataset::from_columns([(name, cells)])?;
    let alone =
        data.weights().map_or(Ok(alone.clone()), |weights| alone.with_weights(weights.iter().copied()))?;
    let panel = count_column(&alone, 0, MANY_CATEGORIES, &groups)?;
    Ok(figure_of(format!("The target, {name}"), vec![panel], groups, data).remark(missing_rows(target)))
}

/// A [`histogram`] of each column but free text, under one legend.
///
/// Of more than 12 columns it draws those that tell most about the target, or else the first.
pub fn histograms(data: &Dataset) -> Result<Figure> {
    let data = rows_to_draw(data)?;
    let (columns, remark) = choose_columns(&data, MOST_HISTOGRAMS, |kind| *kind != Kind::Text)?;
    if columns.is_empty() {
        return Err(Error::data(
            "histograms need a column of numbers or categories, and this table has none",
        ));
    }
    let groups = groups::of_target(&data);
    let panels = columns
        .into_iter()
        .map(|column| count_column(&data, column, FEW_CATEGORIES, &groups))
        .collect::<Result<_>>()?;
    Ok(figure_of(format!("Each column{}", groups::by_target(&data)), panels, groups, &data).remark(remark))
}

/// Each numeric column against each other, coloured by the target, with histograms on the diagonal.
///
/// Of more than five numeric columns it draws those that tell most about the target, or else the first.
pub fn scatter_matrix(data: &Dataset) -> Result<Figure> {
    let data = rows_to_draw(data)?;
    let (columns, remark) = choose_columns(&data, MOST_PAIRED_COLUMNS, |kind| *kind == Kind::Numeric)?;
    if columns.len() < 2 {
        let found = count(columns.len(), "numeric column");
        return Err(Error::data(format!(
            "a scatter matrix needs two numeric columns, and this table has {found}; draw `histograms`"
        )));
    }
    let groups = groups::of_target(&data);
    let variable = |column: usize| {
        let ((cells, scale), histogram) =
            (numbers(&data, column)?, count_column(&data, column, FEW_CATEGORIES, &groups)?);
        let ends = if let Bins::Ranges(bins) = &histogram.bins {
            [bins.value(0.0), bins.value(1.0)]
        } else {
            [0.0, 1.0]
        };
        Ok(Variable { axis: Axis::around(&histogram.name, scale, ends), cells, histogram })
    };
    let variables = columns.into_iter().map(variable).collect::<Result<_>>()?;
    let density = (data.n_rows() > pairs::MOST_MARKERS).then(|| "Darker cells hold more rows.".to_owned());
    let title = format!("Pairs of columns{}", groups::by_target(&data));
    Ok(Figure::new(title, Pairs { variables, groups }).remark(remark).remark(density))
}

fn missing_rows(cells: &Column) -> Option<String> {
    let missing = cells.n_missing();
    (missing > 0).then(|| format!("Not shown: {} with no value.", count(missing, "row")))
}

fn figure_of(title: String, panels: Vec<Histogram>, groups: Groups, data: &Dataset) -> Figure {
    let unit = if data.weights().is_some() { "Weight" } else { "Rows" };
    let remark = match groups.repeat_colours() {
        true => Some("Each strip is scaled to its own tallest bar.".to_owned()),
        false => (panels.len() > 1).then(|| {
            format!("Bars show {}.", if unit == "Rows" { "the number of rows" } else { "the rows' weight" })
        }),
    };
    Figure::new(title, Histograms { panels, groups, unit }).remark(remark)
}

fn count_column(data: &Dataset, column: usize, most_categories: usize, groups: &Groups) -> Result<Histogram> {
    let name = data.names().get(column);
    match data.column(column)? {
        Column::Categorical(cells) => {
            let categories = (&cells.levels()[..], cells.codes(), cells.is_ordered());
            Ok(Histogram::of_categories(&name, categories, most_categories, groups, data.weights()))
        }
        _ => {
            let (cells, scale) = numbers(data, column)?;
            Ok(Histogram::of_numbers(&name, scale, &cells, groups, data.weights()))
        }
    }
}

/// The rows whose weight is not 0, of which there must be some.
pub(super) fn rows_to_draw(data: &Dataset) -> Result<Dataset> {
    let data = data.weighted_rows()?;
    if data.n_rows() == 0 { Err(Error::data("there are no rows to draw")) } else { Ok(data) }
}

/// Rows drawn at random with a fixed seed, few enough to study quickly.
pub(super) fn sample(data: &Dataset) -> Result<Dataset> {
    let drawn = rand::seq::index::sample(
        &mut random::stream(0, 0),
        data.n_rows(),
        data.n_rows().min(MOST_STUDIED_ROWS),
    );
    let mut rows = drawn.into_vec();
    rows.sort_unstable();
    data.select_rows(rows)
}

/// A numeric column's cells, with NaN for any that cannot be drawn, and the scale that suits them.
pub(super) fn numbers(data: &Dataset, column: usize) -> Result<(Vec<f64>, Scale)> {
    let Column::Numeric(cells) = data.column(column)? else {
        let (name, kind) = (quoted(&data.names().get(column)), data.kind(column)?);
        return Err(Error::data(format!(
            "this plot needs numbers, but {name} is {kind}; choose another column"
        )));
    };
    let cells: Vec<f64> = cells.iter().map(|&cell| if is_drawable(cell) { cell } else { f64::NAN }).collect();
    let scale = if data.notation(column)? == Notation::Date { Scale::Date } else { Scale::of(&cells) };
    Ok((cells, scale))
}

/// At most `most` columns of a suitable kind, in the table's order, and a sentence if any are left out.
fn choose_columns(
    data: &Dataset,
    most: usize,
    suits: fn(&Kind) -> bool,
) -> Result<(Vec<usize>, Option<String>)> {
    let unsuitable = data.non_numeric().filter(|(_, kind)| !suits(kind));
    let suitable = data.drop_columns(unsuitable.map(|(column, _)| column))?;
    let total = suitable.n_columns();
    // Gain ratio is not taken in by columns with a category for nearly every row.
    let ranking =
        (total > most).then(|| FeatureFilter::gain_ratio().rank(&sample(&suitable)?)).and_then(Result::ok);
    let (which, chosen) = match ranking {
        Some(ranking) => {
            ("most informative", Vec::from_iter(ranking.iter().take(most).map(|found| found.column)))
        }
        None => ("first", Vec::from_iter(0..total.min(most))),
    };
    let position = |column: usize| data.names().position(suitable.names().get(column).as_ref());
    let mut columns = chosen.into_iter().map(position).collect::<Result<Vec<_>>>()?;
    columns.sort_unstable();
    let remark = shown_of(which, columns.len(), total, "column");
    Ok((columns, remark))
}
