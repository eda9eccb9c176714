//! Our functions inside the plans that Ballista sends, each with its job or its model.

use std::sync::Arc;

use ballista_core::serde::{BallistaLogicalExtensionCodec, BallistaPhysicalExtensionCodec};
use datafusion::{
    arrow::datatypes::SchemaRef,
    catalog::TableProvider,
    common::TableReference,
    datasource::file_format::FileFormatFactory,
    error::{DataFusionError, Result},
    execution::TaskContext,
    logical_expr::{AggregateUDF, Extension, LogicalPlan, ScalarUDF},
    physical_plan::ExecutionPlan,
};
use datafusion_proto::{
    logical_plan::LogicalExtensionCodec,
    physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_bytes::Bytes;
use woodhen::{Error, ErrorKind, passes::Catalog};

use crate::{aggregate::JobFunction, failure, scoring::ModelFunction};

/// Leaves room in a message for the rest of the plan.
const MOST_BYTES: usize = 1 << 30;

/// Ballista's codecs, and ours for our functions.
#[derive(Debug)]
pub(crate) struct Codec {
    catalog: Catalog,
    logical: BallistaLogicalExtensionCodec,
    physical: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn new(catalog: Catalog) -> Self {
        Self { catalog, logical: Default::default(), physical: Default::default() }
    }
}

fn write(head: &impl Serialize, body: woodhen::Result<Vec<u8>>, out: &mut Vec<u8>) -> Result<()> {
    let body = body.map_err(|error| failure::sent(&error))?;
    if body.len() > MOST_BYTES {
        let size = format!(
            "the models of this job take {} MiB, over the limit of {} MiB",
            body.len() >> 20,
            MOST_BYTES >> 20
        );
        return Err(failure::sent(&Error::new(
            ErrorKind::Limit,
            format!("{size}; use smaller models, or fewer at once"),
        )));
    }
    rmp_serde::encode::write(out, &(head, Bytes::new(&body)))
        .map_err(|error| DataFusionError::External(error.into()))
}

fn read<'a, H: DeserializeOwned>(name: &str, bytes: &'a [u8]) -> Result<(H, &'a Bytes)> {
    rmp_serde::from_slice(bytes)
        .map_err(|_| DataFusionError::Plan(format!("the cluster has no function {name}")))
}

/// Both kinds of plan hold functions in the same way.
macro_rules! our_functions {
    () => {
        fn try_encode_udf(&self, function: &ScalarUDF, out: &mut Vec<u8>) -> Result<()> {
            let ours = function.inner().downcast_ref::<ModelFunction>();
            ours.map_or(Ok(()), |ours| write(&ours.call, ours.model.as_model().to_bytes(), out))
        }

        fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
            let (call, model) = read(name, bytes)?;
            let model = self.catalog.models().load_bytes(model).map_err(failure::plain)?;
            Ok(Arc::new(ModelFunction::new(Arc::new(model), call).map_err(failure::plain)?.into()))
        }

        fn try_encode_udaf(&self, function: &AggregateUDF, out: &mut Vec<u8>) -> Result<()> {
            let ours = function.inner().downcast_ref::<JobFunction>();
            ours.map_or(Ok(()), |ours| write(&ours.names, ours.job.to_bytes(), out))
        }

        fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
            let (names, job) = read(name, bytes)?;
            let job = self.catalog.job(job).map_err(|error| failure::sent(&error))?;
            Ok(Arc::new(JobFunction::new(job, names).into()))
        }
    };
}

impl LogicalExtensionCodec for Codec {
    our_functions!();

    fn try_decode(&self, bytes: &[u8], inputs: &[LogicalPlan], context: &TaskContext) -> Result<Extension> {
        self.logical.try_decode(bytes, inputs, context)
    }

    fn try_encode(&self, node: &Extension, out: &mut Vec<u8>) -> Result<()> {
        self.logical.try_encode(node, out)
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        table: &TableReference,
        schema: SchemaRef,
        context: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        self.logical.try_decode_table_provider(bytes, table, schema, context)
    }

    fn try_encode_table_provider(
        &self,
        table: &TableReference,
        node: Arc<dyn TableProvider>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        self.logical.try_encode_table_provider(table, node, out)
    }

    fn try_decode_file_format(
        &self,
        bytes: &[u8],
        context: &TaskContext,
    ) -> Result<Arc<dyn FileFormatFactory>> {
        self.logical.try_decode_file_format(bytes, context)
    }

    fn try_encode_file_format(&self, out: &mut Vec<u8>, node: Arc<dyn FileFormatFactory>) -> Result<()> {
        self.logical.try_encode_file_format(out, node)
    }
}

impl PhysicalExtensionCodec for Codec {
    our_functions!();

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.physical.try_decode(bytes, inputs, context, converter)
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        out: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        self.physical.try_encode(node, out, converter)
    }
}
