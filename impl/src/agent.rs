//! The host of an agent and its providers.
//!
//! One thread steps them all and waits for the disk. The link, the HTTP server and the tasks'
//! supervisors send it events.

mod api;
mod connection;
mod executor_api;
mod files;
mod host;
mod orphans;
mod pages;
mod processes;
mod sandboxes;
mod stored;
pub mod supervisor;
mod trash;
mod users;
mod volumes;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use reckon_protocol::agent::{self, Exit};
use reckon_protocol::flaws::Config;
use reckon_protocol::ids::{AgentId, ProviderId, Session, TaskId};
use reckon_protocol::messages::{FromAgent, FromExecutor, ToAgent};
use reckon_protocol::provider;
use reckon_protocol::resources::{Amount, Resources};
use reckon_wire::credentials::Credentials;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

pub use api::read_estimate;
pub use files::delete;
pub use stored::Configured;
pub use users::let_users_through;

use crate::halt::Halt;
use crate::http;
use crate::http::client::Endpoint;
use crate::http::stream::EventStream;
use crate::storage;

#[derive(Clone)]
pub struct Settings {
    pub address: SocketAddr,
    pub hostname: String,
    pub work: PathBuf,
    pub config: Config,
    pub credentials: Option<Credentials>,
    pub journal_bytes: u64,
    pub master: String,
    pub resources: Configured,
    pub providers: BTreeMap<ProviderId, Amount>,
    pub estimate: Option<Resources>,
    pub retry_interval: Duration,
    pub executor_timeout: Duration,
    pub gc_delay: Duration,
    pub switches_user: bool,
}

enum Event {
    /// No message of an earlier connection comes after it.
    Connected(Session, UnboundedSender<FromAgent>),
    FromMaster(ToAgent),
    Exited(TaskId, Exit),
    /// A subscription comes with its stream. The sender hears whether the executor is subscribed.
    FromExecutor(TaskId, FromExecutor, Option<EventStream>, oneshot::Sender<bool>),
    /// The sender hears once the estimate is stored.
    Estimate(Resources, oneshot::Sender<()>),
    Quit {
        ends_tasks: bool,
    },
}

/// An input for the agent or for one of its providers.
enum Step {
    Agent(agent::Input),
    Provider(ProviderId, provider::Input),
}

type Events = mpsc::Sender<Event>;

pub struct Running {
    pub id: AgentId,
    pub address: SocketAddr,
    events: Events,
    thread: std::thread::JoinHandle<()>,
}

impl Running {
    /// Tasks that are not ended run on, and the next agent in this directory takes them over.
    pub fn quit(&self, ends_tasks: bool) {
        self.events.send(Event::Quit { ends_tasks }).ok();
    }

    pub fn join(self) {
        self.thread.join().ok();
    }
}

/// Returns once it listens.
pub async fn start(mut settings: Settings, halt: Halt) -> Result<Running> {
    let claim = storage::claim(&settings.work)?;
    settings.work = settings.work.canonicalize()?;
    let listener = http::listen(settings.address).await?;
    let address = listener.local_addr()?;
    let (events, inbox) = mpsc::channel();
    let host = host::Host::recover(&settings, address, events.clone())?;
    let hellos = host.hellos();
    let id = hellos.borrow().id;
    if let Some(estimate) = settings.estimate {
        events.send(Event::Estimate(estimate, oneshot::channel().0)).ok();
    }

    let authorization = settings.credentials.as_ref().map(Credentials::authorization);
    let master = Endpoint { address: settings.master, authorization };
    let (work, checkpoints, hello) = (settings.work, host.checkpoints(), hellos.clone());
    let router = api::router(api::Shared { work, events: events.clone(), checkpoints, hello });
    let router = http::guarded(router, settings.credentials);
    let helpers = [
        tokio::spawn(connection::keep_up(master, hellos, events.clone(), halt.clone())),
        tokio::spawn(http::serve(listener, router)),
    ];
    let runtime = tokio::runtime::Handle::current();
    let thread = std::thread::Builder::new().name("agent".into()).spawn(move || {
        let (_claim, _context) = (claim, runtime.enter());
        let run = std::panic::AssertUnwindSafe(|| host.run(&inbox));
        let end = std::panic::catch_unwind(run).unwrap_or_else(|_| Err(anyhow!("{id} panicked")));
        helpers.iter().for_each(tokio::task::JoinHandle::abort);
        halt.send(end).ok();
    })?;
    Ok(Running { id, address, events, thread })
}
