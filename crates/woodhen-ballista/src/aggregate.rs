//! A job as an aggregate function: each partition answers it, and DataFusion brings the answers together.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use datafusion::{
    arrow::{
        array::{ArrayRef, AsArray, RecordBatch},
        datatypes::{DataType, Field, Schema, SchemaRef},
    },
    error::Result,
    logical_expr::{Accumulator, AggregateUDFImpl, Signature, Volatility, function::AccumulatorArgs},
    scalar::ScalarValue,
};
use woodhen::passes::{Answers, Job};

use crate::failure;

#[derive(Debug)]
pub(crate) struct JobFunction {
    pub job: Job,
    /// Of the arguments, which the optimiser may rename or replace by constants.
    pub names: Vec<String>,
    signature: Signature,
}

impl JobFunction {
    pub fn new(job: Job, names: Vec<String>) -> Self {
        Self { job, names, signature: Signature::variadic_any(Volatility::Immutable) }
    }
}

/// A query holds only one, so there is nothing for the optimiser to find twice.
impl PartialEq for JobFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for JobFunction {}

impl Hash for JobFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names.hash(state);
    }
}

impl AggregateUDFImpl for JobFunction {
    fn name(&self) -> &str {
        "woodhen_job"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::LargeBinary)
    }

    fn accumulator(&self, arguments: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        let rename =
            |(field, name): (&Arc<Field>, &String)| Field::clone(field).with_name(name).with_nullable(true);
        Ok(Box::new(Partition {
            schema: Arc::new(Schema::new(Vec::from_iter(
                arguments.expr_fields.iter().zip(&self.names).map(rename),
            ))),
            answers: self.job.start(),
            batch_cells: self.job.batch_cells(),
            held: Vec::new(),
            held_rows: 0,
            n_rows: 0,
            others: Vec::new(),
        }))
    }
}

#[derive(Debug)]
struct Partition {
    schema: SchemaRef,
    answers: Answers,
    batch_cells: usize,
    /// Rows that are too few yet to make a batch.
    held: Vec<RecordBatch>,
    held_rows: usize,
    n_rows: usize,
    /// The answers of other partitions.
    others: Vec<Vec<u8>>,
}

impl Partition {
    fn answer_held(&mut self) -> Result<()> {
        if self.held_rows > 0 {
            let batch = woodhen_arrow::from_batches(&self.schema, &std::mem::take(&mut self.held));
            self.answers.add(batch);
            self.n_rows += std::mem::take(&mut self.held_rows);
        }
        self.answers.failed().map_or(Ok(()), |error| Err(failure::sent(error)))
    }
}

impl Accumulator for Partition {
    fn update_batch(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let batch = RecordBatch::try_new(self.schema.clone(), columns.to_vec())?;
        self.held_rows += batch.num_rows();
        self.held.push(batch);
        if self.held_rows * columns.len() >= self.batch_cells { self.answer_held() } else { Ok(()) }
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.others.extend(states[0].as_binary::<i64>().iter().flatten().map(<[u8]>::to_vec));
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.answer_held()?;
        if self.n_rows > 0 {
            log::info!("answered for {} rows", self.n_rows);
        }
        // They arrive in any order, which must not reach the rounding.
        self.others.sort_unstable();
        let merged = self.others.drain(..).try_for_each(|other| self.answers.merge(&other));
        let bytes = merged.and_then(|()| self.answers.to_bytes()).map_err(|error| failure::sent(&error))?;
        Ok(ScalarValue::LargeBinary(Some(bytes)))
    }

    fn size(&self) -> usize {
        size_of::<Self>()
            + self.held_rows * self.schema.fields().len() * 8
            + self.others.iter().map(Vec::len).sum::<usize>()
    }
}
