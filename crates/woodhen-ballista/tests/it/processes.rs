//! A scheduler and executors on loopback, each a process of its own.

use std::{
    fs::{self, File},
    net::{TcpListener, TcpStream},
    path::PathBuf,
    process::{Child, Command},
    sync::Mutex,
    thread::sleep,
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// One process, which is killed when this is dropped.
pub struct Node {
    pub process: Child,
    log: PathBuf,
}

impl Node {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn kill(&mut self) {
        drop(self.process.kill());
        self.process.wait().unwrap();
    }

    fn wait_until(&mut self, ready: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !ready(self) {
            let running = self.process.try_wait().unwrap().is_none();
            assert!(
                running && start.elapsed() < Duration::from_secs(120),
                "it did not start:\n{}",
                self.log()
            );
            sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A port that nothing listens on. It is below the range of outgoing connections, so none of those can take it.
pub fn free_port() -> u16 {
    static NEXT: Mutex<u16> = Mutex::new(0);
    let mut next = NEXT.lock().unwrap();
    let first = (*next).max(20_000 + (std::process::id() % 100) as u16 * 100);
    let port = (first..32_000).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap();
    *next = port + 1;
    port
}

pub struct Cluster {
    pub address: String,
    pub executors: Vec<Node>,
    pub scheduler: Node,
    folder: TempDir,
}

impl Cluster {
    /// Each executor has one core.
    pub fn start(n_executors: usize) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        let address = format!("127.0.0.1:{port}");
        let mut scheduler = start(
            &folder,
            "scheduler",
            &["scheduler", "--port", &port.to_string(), "--executor-timeout", "10"],
        );
        scheduler.wait_until(|_| TcpStream::connect(&address).is_ok());
        let mut cluster = Self { address, executors: Vec::new(), scheduler, folder };
        (0..n_executors).for_each(|_| cluster.add_executor());
        cluster
    }

    fn add_executor(&mut self) {
        let [port, task_port] = [free_port(), free_port()].map(|port| port.to_string());
        let arguments = [
            "executor",
            "--scheduler",
            &self.address,
            "--port",
            &port,
            "--task-port",
            &task_port,
            "--cores",
            "1",
        ];
        let mut executor = start(&self.folder, &port, &arguments);
        executor.wait_until(|node| {
            node.log().contains("registration succeed")
                && TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
        });
        self.executors.push(executor);
    }
}

fn start(folder: &TempDir, name: &str, arguments: &[&str]) -> Node {
    let log = folder.path().join(format!("{name}.log"));
    let process = Command::new(env!("CARGO_BIN_EXE_woodhen-node"))
        .args(arguments)
        .env("RUST_LOG", "warn,woodhen_ballista=info,ballista_executor::executor_server=info")
        .env("TMPDIR", folder.path())
        .stderr(File::create(&log).unwrap())
        .spawn()
        .unwrap();
    Node { process, log }
}
