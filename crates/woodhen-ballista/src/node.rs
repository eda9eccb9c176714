//! The `woodhen-node` program, which starts a scheduler or an executor.
//!
//! To run steps or passes of your own on a cluster, build your own copy with them registered:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     woodhen_ballista::node::main(woodhen::Loader::new().catalog())
//! }
//! ```

use std::{
    net::{IpAddr, SocketAddr},
    num::{NonZeroU64, NonZeroUsize},
    path::PathBuf,
    process::ExitCode,
    sync::Arc,
};

use ballista_core::{ConfigProducer, utils::default_session_builder};
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::{
    cluster::{
        BallistaCluster, ClusterState,
        memory::{InMemoryClusterState, InMemoryJobState},
    },
    config::{SchedulerConfig, TaskDistributionPolicy},
    scheduler_process::start_server,
};
use clap::{Args, Parser};
use woodhen::{Error, ErrorKind, passes::Catalog};

use crate::{
    codec::Codec,
    failure,
    session::{MESSAGE_BYTES, cluster_config},
};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Starts one process of a Ballista cluster that can train and score woodhen models.
///
/// A cluster has no authentication: whoever can reach its ports can read and write any file that it can.
#[derive(Parser)]
#[command(name = "woodhen-node", version)]
enum Node {
    /// Plans jobs and hands their tasks to the executors.
    Scheduler(Scheduler),
    /// Reads rows and does the work.
    Executor(Executor),
}

#[derive(Args)]
struct Network {
    /// The address to listen on.
    #[arg(long, default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The name or address by which the other machines reach this one [default: the one it listens on].
    #[arg(long)]
    advertise: Option<String>,
}

impl Network {
    /// As it is written before a port.
    fn bound_host(&self) -> String {
        if self.bind.is_ipv6() { format!("[{}]", self.bind) } else { self.bind.to_string() }
    }

    fn advertised_host(&self) -> Result<String, String> {
        let own = || (!self.bind.is_unspecified()).then(|| self.bound_host());
        self.advertise
            .clone()
            .or_else(own)
            .ok_or(format!("no machine can be reached at {}; add --advertise", self.bind))
    }
}

#[derive(Args)]
struct Scheduler {
    #[command(flatten)]
    network: Network,
    /// The port for clients and executors.
    #[arg(long, default_value_t = 50050)]
    port: u16,
    /// The seconds of silence after which an executor's tasks go to others. Each is heard from every second.
    #[arg(long, default_value = "30")]
    executor_timeout: NonZeroU64,
}

#[derive(Args)]
struct Executor {
    #[command(flatten)]
    network: Network,
    /// The scheduler's host and port.
    #[arg(long, default_value = "127.0.0.1:50050")]
    scheduler: String,
    /// The port for sending results.
    #[arg(long, default_value_t = 50051)]
    port: u16,
    /// The port for taking tasks.
    #[arg(long, default_value_t = 50052)]
    task_port: u16,
    /// How many cores to use [default: all].
    #[arg(long)]
    cores: Option<NonZeroUsize>,
    /// Where to make a folder for results on their way [default: the system's temporary folder].
    #[arg(long)]
    work_dir: Option<PathBuf>,
}

/// Does what the command line says, with the models and passes of `catalog`. It logs as `RUST_LOG` says.
pub fn main(catalog: Catalog) -> ExitCode {
    let node = Node::parse();
    env_logger::Builder::from_env(
        env_logger::Env::new().default_filter_or("warn,woodhen_ballista::node=info"),
    )
    .init();
    let run = || match node {
        Node::Scheduler(scheduler) => tokio::runtime::Runtime::new()?.block_on(scheduler.serve(catalog)),
        Node::Executor(executor) => tokio::runtime::Runtime::new()?.block_on(executor.serve(catalog)),
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("woodhen-node: {error}");
            ExitCode::FAILURE
        }
    }
}

fn config_producer(catalog: Catalog) -> ConfigProducer {
    Arc::new(move || cluster_config(&catalog))
}

impl Scheduler {
    async fn serve(self, catalog: Catalog) -> Outcome {
        let (codec, timeout) = (Arc::new(Codec::new(catalog.clone())), self.executor_timeout.get());
        let config = SchedulerConfig {
            bind_host: self.network.bound_host(),
            external_host: self.network.advertised_host()?,
            bind_port: self.port,
            task_distribution: TaskDistributionPolicy::RoundRobin,
            executor_timeout_seconds: timeout,
            no_executors_grace_period_seconds: timeout,
            expire_dead_executor_interval_seconds: 1,
            // An iterative fit makes many jobs, and each holds its models until it is forgotten.
            finished_job_state_clean_up_interval_seconds: 300,
            grpc_server_max_decoding_message_size: MESSAGE_BYTES,
            grpc_server_max_encoding_message_size: MESSAGE_BYTES,
            grpc_client_max_message_size: MESSAGE_BYTES,
            override_logical_codec: Some(codec.clone()),
            override_physical_codec: Some(codec),
            ..SchedulerConfig::default()
        };
        let executors = Arc::new(InMemoryClusterState::default());
        let (known, address) = (executors.clone(), SocketAddr::new(self.network.bind, self.port));
        // Ballista would keep the job waiting for ever.
        let session = move |config| match known.executor_heartbeats().is_empty() {
            true => Err(failure::sent(&Error::new(
                ErrorKind::Io,
                "the scheduler has no executor; start one with `woodhen-node executor`",
            ))),
            false => default_session_builder(config),
        };
        let jobs = InMemoryJobState::new(&config.scheduler_id, Arc::new(session), config_producer(catalog));
        log::info!("starting a scheduler on {address}");
        let served =
            start_server(BallistaCluster::new(executors, Arc::new(jobs)), address, Arc::new(config)).await;
        Ok(served.map_err(|error| format!("the scheduler on {address} stopped: {error}"))?)
    }
}

impl Executor {
    async fn serve(self, catalog: Catalog) -> Outcome {
        let scheduler = self.scheduler.strip_prefix("df://").unwrap_or(&self.scheduler);
        let parts = scheduler.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) =
            parts.ok_or(format!("--scheduler {scheduler} is not a host and a port, as in 10.0.0.1:50050"))?;
        let cores = self.cores.map_or_else(std::thread::available_parallelism, Ok)?.get();
        rayon::ThreadPoolBuilder::new().num_threads(cores).build_global()?;
        let folder = tempfile::tempdir_in(self.work_dir.unwrap_or_else(std::env::temp_dir))?;
        let codec = Arc::new(Codec::new(catalog.clone()));
        let config = ExecutorProcessConfig {
            bind_host: self.network.bound_host(),
            external_host: Some(self.network.advertised_host()?),
            port: self.port,
            grpc_port: self.task_port,
            scheduler_host: host.into(),
            scheduler_port: port,
            vcores: cores,
            work_dir: Some(folder.path().to_str().ok_or("the path of --work-dir is not UTF-8")?.into()),
            executor_heartbeat_interval_seconds: 1,
            grpc_max_decoding_message_size: MESSAGE_BYTES,
            grpc_max_encoding_message_size: MESSAGE_BYTES,
            override_config_producer: Some(config_producer(catalog)),
            override_logical_codec: Some(codec.clone()),
            override_physical_codec: Some(codec),
            ..ExecutorProcessConfig::default()
        };
        log::info!(
            "starting an executor on {}, for the scheduler at {scheduler}",
            SocketAddr::new(self.network.bind, self.port)
        );
        let served = start_executor_process(Arc::new(config)).await;
        Ok(served
            .map_err(|error| format!("the executor for the scheduler at {scheduler} stopped: {error}"))?)
    }
}
