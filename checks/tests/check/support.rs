use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use reckon_cluster::{Cluster, Scenario};
use reckon_protocol::flaws::Config;
use serde_json::Value;
use tempfile::TempDir;

pub const TICKETS: [&str; 5] =
    ["mesos-4442", "mesos-5698", "mesos-8058", "mesos-8195", "mesos-8850"];

pub const ONE_TASK: &str = "\
[[agents]]
resources = \"cpus:1\"

[[frameworks]]
may = { launch = 1, kill = 1 }
";

/// Far too large to finish.
pub const HUGE: &str = "\
[[agents]]
count = 3
resources = \"cpus:4\"

[[frameworks]]
roles = [\"a\"]
may = { launch = 9, reserve = 9 }
";

/// An empty working directory, where `check` has only the scenarios that it carries.
pub struct Folder(TempDir);

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, content);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The name of the first file in `out/` with this ending.
    pub fn written(&self, ending: &str) -> String {
        let names = fs::read_dir(self.path("out")).unwrap().map(|it| it.unwrap().file_name());
        let names = names.map(|name| format!("out/{}", name.to_str().unwrap()));
        names.filter(|name| name.ends_with(ending)).min().unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_check"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command.env_remove("CARGO_PKG_NAME");
        command
    }

    pub fn check(&self, arguments: &str) -> Ran {
        self.ask(arguments, &[])
    }

    /// With further arguments, which may have spaces in them.
    pub fn ask(&self, arguments: &str, events: &[&str]) -> Ran {
        self.command(arguments).args(events).output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().unwrap();
        Ran { status, out: text(output.stdout), err: text(output.stderr) }
    }
}

pub fn check(arguments: &str) -> Ran {
    Folder::new().check(arguments)
}

impl Ran {
    #[track_caller]
    pub fn ends(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert!(all.contains(words), "no `{words}` in:\n{all}");
        self
    }

    /// The first run of a `--json` report.
    pub fn run(&self) -> Value {
        serde_json::from_str::<Value>(&self.out).unwrap()["runs"][0].take()
    }
}

pub fn in_package(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn bundled(name: &str) -> String {
    fs::read_to_string(in_package(&format!("scenarios/{name}.toml"))).unwrap()
}

pub fn cluster(text: &str, flaws: &[&str]) -> Arc<Cluster> {
    let config = Config::default().with_names(flaws).unwrap();
    Arc::new(Cluster::new(Scenario::parse("test", text).unwrap(), config))
}

pub fn interrupt(process: &std::process::Child) {
    assert!(
        Command::new("kill").args(["-INT", &process.id().to_string()]).status().unwrap().success()
    );
}
