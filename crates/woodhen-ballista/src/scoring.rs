//! A model as a SQL function.

use std::{
    fmt,
    hash::{Hash, Hasher},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{ArrayRef, Float64Array, RecordBatch, StringArray, StructArray, UInt64Array},
        compute::cast,
        datatypes::{DataType, Field, Fields, Schema},
    },
    common::plan_err,
    error::Result,
    logical_expr::{
        ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, TypeSignature,
        Volatility,
        simplify::{ExprSimplifyResult, SimplifyContext},
    },
    prelude::SessionContext,
};
use serde::{Deserialize, Serialize};
use woodhen::{
    AnyModel, Error, ErrorKind, Kind,
    display::{counted, listed, quoted},
    prelude::*,
};

use crate::failure;

/// The most fields in the struct that a function gives.
const MOST_FIELDS: usize = 1 << 14;

/// Makes `model` a SQL function of `context`, under a name that is used in lower case.
///
/// | Model | `name(...)` gives |
/// |---|---|
/// | Classifier | The class, and `name_probabilities(...)` a struct with a field for each class |
/// | Regressor | The number |
/// | Clustering | The cluster, or null for noise |
/// | Transformer | A struct with a field for each column that it makes |
///
/// With no arguments the function finds the model's columns in the query by name. Otherwise it takes one
/// argument for each: columns of those names in any order, or any expressions in the model's order. On a cluster
/// the model travels with the query.
pub fn register_model(context: &SessionContext, name: &str, model: AnyModel) -> woodhen::Result<()> {
    let (name, model) = (name.to_lowercase(), Arc::new(model));
    let classifies = matches!(*model, AnyModel::Classifier(_));
    for probabilities in [false, true].into_iter().filter(|&probabilities| classifies || !probabilities) {
        let name = if probabilities { format!("{name}_probabilities") } else { name.clone() };
        let function = ModelFunction::new(model.clone(), Call { name, probabilities, arranged: false })?;
        context.register_udf(function.into());
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Call {
    name: String,
    probabilities: bool,
    /// Whether the arguments have been put in the model's order.
    arranged: bool,
}

pub(crate) struct ModelFunction {
    pub model: Arc<AnyModel>,
    pub call: Call,
    returns: DataType,
    signature: Signature,
}

impl ModelFunction {
    pub fn new(model: Arc<AnyModel>, call: Call) -> woodhen::Result<Self> {
        let returns = match &*model {
            AnyModel::Classifier(model) if call.probabilities => {
                struct_of(model.classes().iter().map(|class| Field::new(class, DataType::Float64, false)))?
            }
            AnyModel::Classifier(_) => DataType::Utf8,
            AnyModel::Regressor(_) => DataType::Float64,
            AnyModel::Clusterer(model) => {
                model.assign(&model.inputs().empty_table()?).map(|_| DataType::UInt64)?
            }
            AnyModel::Transformer(model) => {
                let outputs = woodhen::Schema::of(&model.transform(&model.inputs().empty_table()?)?);
                struct_of((0..outputs.n_columns()).map(|column| {
                    let is_numeric = *outputs.kind(column) == Kind::Numeric;
                    Field::new(
                        outputs.names().get(column),
                        if is_numeric { DataType::Float64 } else { DataType::Utf8 },
                        true,
                    )
                }))?
            }
        };
        // A call with no arguments must not pass for a constant before it has found its columns.
        let volatility = if call.arranged { Volatility::Immutable } else { Volatility::Volatile };
        let signature =
            Signature::one_of(vec![TypeSignature::Nullary, TypeSignature::VariadicAny], volatility);
        Ok(Self { model, call, returns, signature })
    }

    /// An argument for each of the model's columns, in its order.
    fn arrange(&self, given: Vec<Expr>, context: &SimplifyContext) -> Result<Vec<Expr>> {
        let (names, function) = (self.model.as_model().inputs().names(), &self.call.name);
        if given.is_empty() {
            let find = |name: &str| match context.schema().qualified_field_with_unqualified_name(name) {
                Ok(found) => Ok(Expr::Column(found.into())),
                Err(_) => plan_err!(
                    "{function}() needs exactly one column named {}; add it or give the arguments",
                    quoted(name)
                ),
            };
            return names.iter().map(|name| find(&name)).collect();
        }
        if given.len() != names.len() {
            let (wanted, names) = (counted(names.len(), "argument"), listed(names.iter()));
            return plan_err!(
                "{function} takes {wanted}, or none, but got {}; they are {names}",
                given.len()
            );
        }
        let place = |argument: &Expr| names.position(argument.try_as_col()?.name()).ok();
        let places: Vec<Option<usize>> = given.iter().map(place).collect();
        if places.iter().enumerate().all(|(at, place)| place.is_none_or(|place| place == at)) {
            return Ok(given);
        }
        let mut arranged = vec![None; given.len()];
        places.into_iter().zip(given).for_each(|(place, argument)| {
            place.into_iter().for_each(|place| arranged[place] = Some(argument.clone()))
        });
        match arranged.into_iter().collect() {
            Some(arranged) => Ok(arranged),
            None => plan_err!(
                "the arguments of {function} are out of order; give them as {}",
                listed(names.iter())
            ),
        }
    }

    fn score(&self, batch: &RecordBatch) -> woodhen::Result<ArrayRef> {
        let reader = woodhen_arrow::Arrow::new().roles(false).for_inputs(self.model.as_model().inputs());
        let data = reader.read_batch(batch)?;
        let fields =
            if let DataType::Struct(fields) = &self.returns { fields.clone() } else { Fields::empty() };
        let together = |arrays: Vec<ArrayRef>| Arc::new(StructArray::new(fields.clone(), arrays, None));
        Ok(match &*self.model {
            AnyModel::Classifier(model) if self.call.probabilities => {
                let shares = model.predict_proba(&data)?;
                together(
                    shares
                        .columns()
                        .into_iter()
                        .map(|class| Arc::new(Float64Array::from(class.to_vec())) as ArrayRef)
                        .collect(),
                )
            }
            AnyModel::Classifier(model) => {
                Arc::new(StringArray::from_iter_values(model.predict(&data)?.iter()))
            }
            AnyModel::Regressor(model) => Arc::new(Float64Array::from(model.predict(&data)?)),
            AnyModel::Clusterer(model) => Arc::new(UInt64Array::from_iter(
                model.assign(&data)?.iter().map(|cluster| Some(cluster? as u64)),
            )),
            AnyModel::Transformer(model) => {
                let made = model.transform(&data)?;
                let array = |(column, field): (usize, &Arc<Field>)| {
                    let cells = woodhen_arrow::to_array(&made.column(column)?);
                    cast(&cells, field.data_type()).map_err(|error| Error::data(error.to_string()))
                };
                together(fields.iter().enumerate().map(array).collect::<woodhen::Result<_>>()?)
            }
        })
    }
}

fn struct_of(fields: impl ExactSizeIterator<Item = Field>) -> woodhen::Result<DataType> {
    if (1..=MOST_FIELDS).contains(&fields.len()) {
        return Ok(DataType::Struct(fields.collect()));
    }
    let message = format!(
        "the model gives {} for each row, but a SQL function can give from 1 to {MOST_FIELDS}",
        counted(fields.len(), "value")
    );
    Err(Error::new(ErrorKind::Limit, message))
}

impl ScalarUDFImpl for ModelFunction {
    fn name(&self) -> &str {
        &self.call.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.returns.clone())
    }

    /// This runs before the optimiser renames or removes any column.
    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        if self.call.arranged {
            return Ok(ExprSimplifyResult::Original(arguments));
        }
        let arranged = Self::new(self.model.clone(), Call { arranged: true, ..self.call.clone() })
            .map_err(failure::plain)?;
        Ok(ExprSimplifyResult::Simplified(ScalarUDF::from(arranged).call(self.arrange(arguments, context)?)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !self.call.arranged {
            return plan_err!(
                "{} needs the optimiser's `simplify_expressions` rule to find its columns",
                self.call.name
            );
        }
        let arrays = call
            .args
            .iter()
            .map(|argument| argument.to_array(call.number_rows))
            .collect::<Result<Vec<_>>>()?;
        let names = self.model.as_model().inputs().names().iter();
        let fields =
            names.zip(&arrays).map(|(name, array)| Field::new(name, array.data_type().clone(), true));
        let batch = RecordBatch::try_new(Arc::new(Schema::new(Vec::from_iter(fields))), arrays)?;
        self.score(&batch).map(ColumnarValue::Array).map_err(failure::plain)
    }
}

impl PartialEq for ModelFunction {
    fn eq(&self, other: &Self) -> bool {
        self.call == other.call && Arc::ptr_eq(&self.model, &other.model)
    }
}

impl Eq for ModelFunction {}

impl Hash for ModelFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.call.hash(state);
    }
}

/// Plans are logged in this form, so it leaves the model out.
impl fmt::Debug for ModelFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.call.fmt(f)
    }
}
