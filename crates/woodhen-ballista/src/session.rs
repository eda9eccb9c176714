//! Sessions in this process and on a cluster.

use std::{sync::Arc, time::Duration};

use ballista::prelude::SessionContextExt;
use ballista_core::{
    config::BALLISTA_CLIENT_GRPC_HTTP2_KEEPALIVE_INTERVAL_SECONDS, extension::SessionConfigExt,
};
use datafusion::{
    execution::SessionStateBuilder,
    prelude::{SessionConfig, SessionContext},
};
use tokio::{net::TcpStream, time::timeout};
use woodhen::{Error, ErrorKind, Loader, Result, passes::Catalog};

use crate::{codec::Codec, failure};

/// The most that gRPC can carry. Ballista's own limit of 16 MiB is too small for a forest.
pub(crate) const MESSAGE_BYTES: u32 = i32::MAX as u32;

const PATIENCE: Duration = Duration::from_secs(10);

/// Where a session's jobs go, for messages.
pub(crate) struct SchedulerAddress(pub String);

/// A session that runs in this process, on all its cores. Any other `SessionContext` works too.
pub fn embedded() -> SessionContext {
    SessionContext::new()
}

/// What the client, the scheduler and the executors all use.
pub(crate) fn cluster_config(catalog: &Catalog) -> SessionConfig {
    let codec = Arc::new(Codec::new(catalog.clone()));
    SessionConfig::new_with_ballista()
        // Ballista lists the recovery from a lost executor as incomplete under its adaptive planner.
        .with_ballista_adaptive_query_planner(false)
        .with_ballista_grpc_client_max_message_size(MESSAGE_BYTES as usize)
        .set_u64(BALLISTA_CLIENT_GRPC_HTTP2_KEEPALIVE_INTERVAL_SECONDS, 10)
        .with_ballista_logical_extension_codec(codec.clone())
        .with_ballista_physical_extension_codec(codec)
}

/// A session on the cluster whose scheduler is at `address`, such as `127.0.0.1:50050`.
///
/// It runs a job of one row first. So it fails here, and names the cause, if nothing answers there, if the
/// cluster has no executor, or if its programs are not `woodhen-node` of this release.
pub async fn connect(address: &str) -> Result<SessionContext> {
    let address = address.strip_prefix("df://").unwrap_or(address);
    let reached = timeout(PATIENCE, TcpStream::connect(address)).await;
    if let Err(why) = reached.unwrap_or_else(|elapsed| Err(elapsed.into())) {
        let cure = "give its host and port, and start it with `woodhen-node scheduler`";
        return Err(Error::new(
            ErrorKind::Io,
            format!("cannot reach a scheduler at {address} ({why}); {cure}"),
        ));
    }
    let config =
        cluster_config(&Loader::new().catalog()).with_extension(Arc::new(SchedulerAddress(address.into())));
    let state = SessionStateBuilder::new().with_default_features().with_config(config).build();
    let refusal = |error| failure::received(&error, &format!("connecting to the scheduler at {address}"));
    let context =
        SessionContext::remote_with_state(&format!("df://{address}"), state).await.map_err(refusal)?;
    let one_row = crate::source(context.sql("SELECT 1 AS one").await.map_err(refusal)?)?;
    tokio::task::spawn_blocking(move || one_row.census()).await.map_err(std::io::Error::from)??;
    Ok(context)
}
