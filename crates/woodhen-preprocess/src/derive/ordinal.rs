//! Ordered categories as their ranks.

use std::fmt;

use serde::{Deserialize, Serialize};
use woodhen_core::{
    AnyModel, Column, ColumnRef, Dataset, Error, Features, Kind, Levels, Loadable, Model, Registry, Result,
    RowTransformer, Saved, Schema, Training, Transformer, TransformerModel, Value,
    display::{Table, counted, listed},
};

use crate::columns::are_columns;

/// Replaces categories by their ranks, 0, 1, 2 and so on, in an order that you give.
///
/// Columns that are ordinal already keep their own order unless they are given another. A training category
/// that the order lacks is an error; a later one has no rank and becomes missing. Missing cells and other
/// columns pass through, so no order is ever invented.
///
/// ```
/// use woodhen_core::{Column, Dataset, Transformer};
/// use woodhen_preprocess::OrdinalEncode;
///
/// let shirts = Dataset::from_columns([("size", Column::categorical(["L", "S", "L"]))])?;
/// let coded = OrdinalEncode::new().order("size", ["S", "M", "L"]).fit_transform(&shirts)?;
/// assert_eq!(coded.column("size")?, Column::numeric([2.0, 0.0, 2.0]));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[doc(alias = "OrdinalEncoder")]
pub struct OrdinalEncode {
    orders: Vec<(ColumnRef, Vec<String>)>,
}

impl OrdinalEncode {
    /// Codes only the columns that are ordinal already.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also codes this column, whose categories `order` lists from lowest to highest.
    pub fn order<S: Into<String>>(
        mut self,
        column: impl Into<ColumnRef>,
        order: impl IntoIterator<Item = S>,
    ) -> Self {
        self.orders.push((column.into(), order.into_iter().map(Into::into).collect()));
        self
    }
}

impl Transformer for OrdinalEncode {
    type Model = OrdinalEncodeModel;

    fn fit(&self, data: &Dataset) -> Result<OrdinalEncodeModel> {
        let Training { mut data, inputs, .. } = Training::unsupervised(data)?;
        for (column, order) in &self.orders {
            data = data.with_ordinal(column.clone(), order)?;
        }
        let ordinal =
            |(column, kind)| if let Kind::Ordinal(order) = kind { Some((column, order)) } else { None };
        let (columns, orders): (Vec<_>, _) = data.non_numeric().filter_map(ordinal).unzip();
        if columns.is_empty() && data.non_numeric().any(|(_, kind)| kind != Kind::Text) {
            return Err(Error::setting(
                "no column has an order; give one with `OrdinalEncode::order`, or use `OneHot`",
            ));
        }
        Ok(OrdinalEncodeModel { inputs, columns, orders })
    }

    fn same_as(&self, other: &Self) -> bool {
        self == other
    }
}

/// A fitted [`OrdinalEncode`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OrdinalEncodeModel {
    inputs: Schema,
    /// Ascending, each with an order.
    columns: Vec<usize>,
    orders: Vec<Levels>,
}

impl OrdinalEncodeModel {
    /// The categories of a coded column, from rank 0 up.
    pub fn order(&self, column: impl Into<ColumnRef>) -> Result<&[String]> {
        let column = self.inputs.names().position(column)?;
        let found = self.columns.binary_search(&column);
        Ok(&self.orders[found.map_err(|_| self.inputs.wrong_kind(column, "it has no order"))?])
    }

    fn coded(&self) -> impl ExactSizeIterator<Item = (usize, &Levels)> {
        self.columns.iter().copied().zip(&self.orders)
    }
}

impl Model for OrdinalEncodeModel {
    fn inputs(&self) -> &Schema {
        &self.inputs
    }

    fn saved(&self) -> Result<Saved> {
        Saved::new(Self::TAG, self)
    }
}

impl Loadable for OrdinalEncodeModel {
    const TAG: &'static str = "woodhen.ordinal_encode";

    fn load(saved: &Saved, _: &Registry) -> Result<AnyModel> {
        let model: Self = saved.state()?;
        let fits = are_columns(&model.columns, &model.inputs) && model.columns.len() == model.orders.len();
        saved.require(fits, "an order for each of some columns that exist")?;
        Ok(AnyModel::transformer(model))
    }
}

impl TransformerModel for OrdinalEncodeModel {
    fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = self.inputs.align(data)?;
        let (mut features, mut next) = (Features::new(), 0);
        for (column, order) in self.coded() {
            let cells = data.column(column)?.into_recoded(order)?;
            let ranks =
                cells.codes().iter().map(|&code| ((code as usize) < order.len()).then_some(code.into()));
            features.keep(&data, next..column).push(data.names().get(column), Column::numeric(ranks));
            next = column + 1;
        }
        features.keep(&data, next..data.n_columns());
        data.with_features(features)
    }

    fn row_transformer(&self) -> RowTransformer<'_> {
        // Where the categories are stored as numbers, each is spelled here, to spare an allocation.
        let mut spelling = String::with_capacity(512);
        Box::new(move |row, output| {
            let mut next = 0;
            for (column, order) in self.coded() {
                output.copy_from(row, next..column, next)?;
                let rank = match row.get(column) {
                    Value::Missing => None,
                    Value::Text(category) => order.find(category),
                    number => {
                        spelling.clear();
                        fmt::write(&mut spelling, format_args!("{number}"))
                            .ok()
                            .and_then(|()| order.find(&spelling))
                    }
                };
                output.set(column, rank.map(|rank| rank as f64))?;
                next = column + 1;
            }
            output.copy_from(row, next..self.inputs.n_columns(), next)
        })
    }
}

impl fmt::Display for OrdinalEncodeModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "OrdinalEncode: {} as ranks", counted(self.columns.len(), "column"))?;
        if self.columns.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(["column", "from rank 0 up"]).left(1);
        table.rows(
            self.coded()
                .map(|(column, order)| [self.inputs.names().get(column).into(), listed(order.iter())]),
        );
        write!(f, "\n{table}")
    }
}
