use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::thread::JoinHandle;

use reckon::http::client::Endpoint;
use reckon::http::framework::call;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use serde_json::Value as Json;

use super::wire::items;
use super::{RESOURCES, eventually, until};

pub const NOBODY: u32 = 65534;

/// `RECKON_PROGRAM` puts another build to the test.
fn program() -> PathBuf {
    std::env::var_os("RECKON_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_reckon").into()).into()
}

pub fn reckon() -> Command {
    Command::new(program())
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Options for an agent that its executors find again after a restart. No other process has this
/// loopback address, so none takes the port meanwhile.
pub fn fixed_address() -> [String; 2] {
    static NEXT_PORT: AtomicU16 = AtomicU16::new(5100);
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    let port = NEXT_PORT.fetch_add(1, Ordering::Relaxed);
    [format!("--ip=127.{}.{middle}.{low}", high + 1), format!("--port={port}")]
}

/// A folder of work directories. It is kept if the test fails.
pub struct Work(tempfile::TempDir);

impl Work {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("reckon-test-").tempdir().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.path().join(path)
    }

    pub fn command(&self, kind: &str, directory: &str, options: &[&str]) -> Command {
        let mut command = reckon();
        command.args([kind, "--work-dir"]).arg(self.path().join(directory)).args(options);
        command.args((!options.iter().any(|it| it.starts_with("--port"))).then_some("--port=0"));
        command
    }

    /// The example executor, where any user can run it. `cargo test --workspace` has built it.
    pub fn executor(&self) -> String {
        let built = Path::new(env!("CARGO_BIN_EXE_reckon")).with_file_name("examples/executor");
        if !built.exists() {
            let mut cargo = Command::new(env!("CARGO"));
            assert!(
                cargo
                    .args(["build", "--quiet", "--example", "executor"])
                    .status()
                    .unwrap()
                    .success()
            );
        }
        format!("exec {:?}", self.copy_of(&built))
    }

    /// The build may lie where only root can go.
    fn copy_of(&self, program: &Path) -> PathBuf {
        let copy = self.path().join(program.file_name().unwrap());
        if !copy.exists() && std::fs::hard_link(program, &copy).is_err() {
            assert!(Command::new("cp").arg(program).arg(&copy).status().unwrap().success());
        }
        copy
    }

    pub fn local(&self, options: &[&str]) -> Node {
        Node::start(self.command("local", "", options).arg(RESOURCES))
    }

    pub fn master(&self, options: &[&str]) -> Node {
        Node::start(&mut self.command("master", "master", options))
    }

    pub fn agent(&self, directory: &str, master: &Endpoint, options: &[&str]) -> Node {
        let mut command = self.command("agent", directory, options);
        Node::start(command.args([RESOURCES, "--master", &master.address]))
    }

    /// An agent that is not root, whoever runs the test.
    pub fn unprivileged_agent(
        &self,
        directory: &str,
        master: &Endpoint,
        options: &[&str],
    ) -> Command {
        let mut agent = self.command("agent", directory, options);
        agent.args([RESOURCES, "--master", &master.address]);
        if !is_root() {
            return agent;
        }
        let copy = self.copy_of(&program());
        std::fs::create_dir_all(self.join(directory)).unwrap();
        std::os::unix::fs::chown(self.join(directory), Some(NOBODY), Some(NOBODY)).unwrap();
        let mut command = Command::new(copy);
        command.args(agent.get_args()).uid(NOBODY).gid(NOBODY);
        command
    }

    /// The directories of the supervisors of all agents.
    pub fn processes(&self) -> Vec<PathBuf> {
        let inside =
            |path: PathBuf| path.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        inside(self.path().into()).flat_map(|node| inside(node.join("processes"))).collect()
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        for process in self.processes() {
            let flags = OFlags::WRONLY | OFlags::NONBLOCK;
            if let Ok(fifo) = rustix::fs::open(process.join("stop"), flags, Mode::empty()) {
                std::fs::File::from(fifo).write_all(b"s").ok();
            }
        }
        if std::thread::panicking() {
            self.0.disable_cleanup(true);
            eprintln!("the work directories are in {}", self.path().display());
        }
    }
}

/// A running `reckon`. Dropping it sends SIGKILL.
pub struct Node {
    pub endpoint: Endpoint,
    pub ready_line: String,
    child: Child,
    log: Option<JoinHandle<String>>,
}

impl Node {
    pub fn start(command: &mut Command) -> Self {
        let node = Self::try_start(command);
        assert!(!node.ready_line.is_empty(), "it has not started");
        node
    }

    /// If it does not start, its `ready_line` is empty.
    pub fn try_start(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let stderr = child.stderr.take().unwrap();
        let log = std::thread::spawn(|| std::io::read_to_string(stderr).unwrap_or_default());
        let mut ready_line = String::new();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut ready_line).unwrap();
        let address = ready_line.split_whitespace().find_map(|word| word.strip_prefix("http://"));
        let endpoint =
            Endpoint { address: address.unwrap_or_default().into(), authorization: None };
        Self { endpoint, ready_line, child, log: Some(log) }
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn is_alive(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Waits for its exit status and its log.
    pub fn end(mut self) -> (i32, String) {
        let status = eventually("the process ends", || self.child.try_wait().unwrap());
        (status.code().unwrap_or(-1), self.log.take().unwrap().join().unwrap())
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).unwrap();
    }

    pub fn terminate(self) -> (i32, String) {
        self.signal(Signal::TERM);
        self.end()
    }

    /// The status and body of the answer to an operator's call.
    pub fn try_call(&self, kind: &str, body: Json) -> std::io::Result<(u16, String)> {
        let mut connection = self.endpoint.connect()?;
        Ok((connection.post("/api/v1", &[], &call(kind, body))?.status, connection.text()?))
    }

    #[track_caller]
    pub fn call(&self, kind: &str, body: Json) -> Json {
        let (status, text) = self.try_call(kind, body).unwrap();
        assert!(matches!(status, 200 | 202), "{kind}: {status} {text}");
        serde_json::from_str::<Json>(&text).unwrap_or_default()[kind.to_ascii_lowercase()].clone()
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let mut connection = self.endpoint.connect().unwrap();
        (connection.request("GET", path, &[], &[]).unwrap().status, connection.text().unwrap())
    }

    pub fn agents(&self) -> Vec<Json> {
        items(&self.call("GET_AGENTS", Json::Null)["agents"]).to_vec()
    }

    pub fn agent_id(&self) -> Json {
        self.await_agents(1);
        self.agents()[0]["agent_info"]["id"].clone()
    }

    pub fn await_agents(&self, count: usize) {
        let active = || self.agents().iter().filter(|it| it["active"] == true).count();
        until("the agents register", || active() == count);
    }

    /// An operator's operation. One that crosses an agent's first report is dropped, and repeated.
    #[track_caller]
    pub fn apply(&self, kind: &str, field: &str, resource: &Json) {
        let body = serde_json::json!({"agent_id": self.agent_id(), field: [resource]});
        let (status, text) = eventually(kind, || {
            Some(self.try_call(kind, body.clone()).unwrap())
                .filter(|(_, it)| !it.contains("DROPPED"))
        });
        assert_eq!(status, 202, "{kind}: {text}");
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if let Some(log) = self.log.take().filter(|_| std::thread::panicking()) {
            let log = log.join().unwrap_or_default();
            let lines = Vec::from_iter(log.lines());
            eprintln!("{}{}", self.ready_line, lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}
