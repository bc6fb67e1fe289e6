//! Turns the trace's ids into the master's.

use std::collections::BTreeMap;

use reckon_protocol::allocator::Profile;
use reckon_protocol::ids::{AgentId, FrameworkId, Name, OfferId};
use reckon_protocol::messages::{FrameworkCall, TaskState};
use reckon_protocol::resources::Pool;
use reckon_protocol::role::Role;
use reckon_wire::calls::{Ids, Scheduler};
use reckon_wire::ids::{Token, id};
use serde_json::{Value as Json, json};

use crate::fit::Fit;
use crate::framework::{Framework, OTHER_AGENT};

/// If the command is killed, its frameworks and their tasks end after this many seconds.
const FAILOVER_TIMEOUT: u32 = 60;

/// For the operator, or for the framework `me`.
pub struct Speaker<'a> {
    pub fit: &'a Fit,
    pub frameworks: &'a BTreeMap<FrameworkId, Framework>,
    pub me: FrameworkId,
}

impl Speaker<'_> {
    fn own(&self) -> &Framework {
        &self.frameworks[&self.me]
    }

    /// For a status that it has not heard, it makes one up.
    fn name_and_uuid(&self, call: &FrameworkCall) -> (Option<&Name>, String) {
        match self.own().receipt(call).map(|at| &self.own().receipts[at]) {
            Some(receipt) => (Some(&receipt.name), receipt.uuid.clone()),
            None => (None, Token::of_task(0, TaskState::Finished).text()),
        }
    }
}

impl Ids for Speaker<'_> {
    fn agent(&self, agent: AgentId) -> String {
        self.fit.agents.get(&agent).map_or("no-such-agent", |place| &place.id).to_owned()
    }

    fn framework(&self, framework: FrameworkId) -> String {
        let known = self.frameworks.get(&framework).and_then(|it| it.id.as_deref());
        known.unwrap_or("no-such-framework").to_owned()
    }
}

impl Scheduler for Speaker<'_> {
    fn info(&self) -> Json {
        json!({
            "id": self.own().id.as_ref().map(id),
            "name": format!("check drive: {}", self.me),
            "user": "nobody",
            "checkpoint": true,
            "failover_timeout": FAILOVER_TIMEOUT,
        })
    }

    fn profile(&self) -> &Profile {
        &self.own().history.profile
    }

    fn principal(&self) -> Option<&str> {
        self.own().principal.as_deref()
    }

    fn offer(&self, offer: OfferId) -> String {
        let text = self.frameworks.get(&offer.framework).and_then(|it| it.offer_text(offer));
        text.map_or("no-such-offer", String::as_str).to_owned()
    }

    fn role_of(&self, offer: OfferId) -> Option<&Role> {
        Some(&self.own().offers.get(&offer)?.role)
    }

    fn task_uuid(&self, task: &Name, state: TaskState) -> String {
        let (agent, task) = (OTHER_AGENT, task.clone());
        self.name_and_uuid(&FrameworkCall::AcknowledgeTask { agent, task, launch: 0, state }).1
    }

    fn operation(&self, serial: u64) -> (String, String) {
        let call =
            FrameworkCall::AcknowledgeOperation { agent: OTHER_AGENT, serial, pool: Pool::Default };
        let (heard, uuid) = self.name_and_uuid(&call);
        let asked = self.own().history.operations.keys().find(|it| it.1 == serial).map(|it| &it.0);
        (heard.or(asked).map_or("no-such-operation", Name::as_str).to_owned(), uuid)
    }
}
