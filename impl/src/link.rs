//! The connection between an agent and the master.
//!
//! It begins as an HTTP upgrade on the master's port. Each message is then a `u32` length and the
//! value in postcard's encoding. An empty message says only that its sender is alive.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use http_body_util::BodyExt;
use hyper::Request;
use hyper::header::{CONNECTION, CONTENT_TYPE, UPGRADE};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use reckon_journal::digest;
use reckon_protocol::ids::{AgentId, OfferId, Session};
use reckon_protocol::resources::{Resource, Resources};
use reckon_protocol::role::Role;
use reckon_wire::JSON;
use reckon_wire::framework::FrameworkInfo;
use reckon_wire::offer::offer;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

use crate::http::client::{Endpoint, within};

pub(crate) const PATH: &str = "/internal/agent";
pub(crate) const SESSION_HEADER: &str = "reckon-session";
/// Raise it when a message between master and agent changes: postcard goes by position alone.
const MESSAGES_VERSION: u32 = 3;
const MAX_MESSAGE_BYTES: u32 = 256 << 20;
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(20);

/// What the master's host knows of an agent, and the protocol does not need.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub id: AgentId,
    pub hostname: String,
    pub address: std::net::SocketAddr,
    pub configured: Resources,
    /// The same for every agent that runs in this work directory until a reboot, and another for
    /// a copy of it. An agent of an earlier release has none.
    #[serde(default)]
    pub directory: Option<u64>,
    /// Their directories are missing, so offers do not show them.
    #[serde(default)]
    pub missing_volumes: BTreeSet<VolumeKey>,
}

impl Hello {
    /// A volume whose directory is missing stays in the offer as the master keeps it, but is not
    /// shown.
    pub(crate) fn offer(
        &self,
        id: OfferId,
        role: &Role,
        resources: &Resources,
        framework: &FrameworkInfo,
    ) -> Json {
        let missing = &self.missing_volumes;
        let is_missing = |it: &Resource| VolumeKey::of(it).is_some_and(|it| missing.contains(&it));
        let shown = (!missing.is_empty()).then(|| resources.filter(|it| !is_missing(it)));
        let resources = shown.as_ref().unwrap_or(resources);
        offer(id, role, resources, &self.hostname, self.address, framework)
    }
}

/// Tells the volumes of one agent apart, whatever their sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VolumeKey(u64);

impl VolumeKey {
    pub(crate) fn of(volume: &Resource) -> Option<Self> {
        let (id, role) = (volume.volume_id()?, volume.reservation_role()?);
        let provider = volume.provider().map_or("", |it| it.as_str());
        let disk = volume.source().and_then(|it| it.id.as_deref()).unwrap_or_default();
        Some(Self(digest([provider, disk, role.as_str(), id].join("\0").as_bytes())))
    }
}

/// The master has answered, and trying again will not change its answer.
#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the master refuses this agent: {}", self.0)
    }
}

/// The Upgrade header. Master and agent must be of the same version.
pub(crate) fn upgrade_token() -> String {
    format!("reckon/{}-{MESSAGES_VERSION}", env!("CARGO_PKG_VERSION"))
}

pub async fn dial(master: Endpoint, hello: Hello) -> Result<(Session, TokioIo<Upgraded>)> {
    let request =
        Request::post(PATH).header(CONNECTION, "upgrade").header(UPGRADE, upgrade_token());
    let request = request.header(CONTENT_TYPE, JSON).body(serde_json::to_vec(&hello)?.into())?;
    let mut connection = master.open().await?;
    let response = connection.send(request).await?;
    match response.status().as_u16() {
        101 => {}
        status @ 400..500 => {
            let why = within(SILENCE_LIMIT, response.into_body().collect()).await?.to_bytes();
            bail!(Refused(format!("{status} {}", String::from_utf8_lossy(&why))))
        }
        status => bail!("it answers with status {status}"),
    }
    let session = response.headers().get(SESSION_HEADER).context("it is not a reckon master")?;
    Ok((Session(session.to_str()?.parse()?), TokioIo::new(hyper::upgrade::on(response).await?)))
}

/// Carries messages both ways, in order, until the connection breaks or `outgoing` ends.
pub async fn carry<In: DeserializeOwned, Out: Serialize>(
    socket: impl AsyncRead + AsyncWrite,
    outgoing: UnboundedReceiver<Out>,
    mut deliver: impl FnMut(In),
) -> Result<()> {
    carry_with_pings(socket, outgoing, |heard: Option<In>| heard.into_iter().for_each(&mut deliver))
        .await
}

/// Also delivers `None` for each empty message.
pub(crate) async fn carry_with_pings<In: DeserializeOwned, Out: Serialize>(
    socket: impl AsyncRead + AsyncWrite,
    outgoing: UnboundedReceiver<Out>,
    deliver: impl FnMut(Option<In>),
) -> Result<()> {
    let (reader, writer) = tokio::io::split(socket);
    tokio::select! {
        result = receive(reader, deliver) => result,
        result = send(writer, outgoing) => result,
    }
}

async fn receive<In: DeserializeOwned>(
    reader: impl AsyncRead + Unpin,
    mut deliver: impl FnMut(Option<In>),
) -> Result<()> {
    let mut reader = BufReader::with_capacity(2048, reader);
    loop {
        let read = async {
            let length = reader.read_u32_le().await.context("the connection has closed")?;
            ensure!(length <= MAX_MESSAGE_BYTES, "a message of {length} bytes is too long");
            let mut bytes = Vec::new();
            (&mut reader).take(length.into()).read_to_end(&mut bytes).await?;
            ensure!(bytes.len() == length as usize, "the connection has closed");
            Ok(bytes)
        };
        let bytes = timeout(SILENCE_LIMIT, read).await.context("the peer is silent")??;
        let message = (!bytes.is_empty()).then(|| postcard::from_bytes(&bytes));
        deliver(message.transpose().context("a message is unreadable")?);
    }
}

async fn send<Out: Serialize>(
    mut writer: impl AsyncWrite + Unpin,
    mut outgoing: UnboundedReceiver<Out>,
) -> Result<()> {
    loop {
        let (mut messages, mut bytes) = (Vec::new(), Vec::new());
        match timeout(PING_INTERVAL, outgoing.recv_many(&mut messages, 256)).await {
            Ok(0) => return Ok(()),
            Ok(_) => {}
            Err(_) => bytes.extend(0_u32.to_le_bytes()),
        }
        for message in messages {
            let body = postcard::to_stdvec(&message)?;
            bytes.extend(u32::try_from(body.len())?.to_le_bytes());
            bytes.extend(body);
        }
        timeout(SILENCE_LIMIT, writer.write_all(&bytes))
            .await
            .context("the peer does not read")??;
    }
}
