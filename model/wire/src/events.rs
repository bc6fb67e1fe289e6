//! What a framework hears, from the JSON of any master. Ids stay as the master spells them.

use reckon_protocol::messages::{OperationState, TaskState};
use reckon_protocol::resources::Resources;
use reckon_protocol::resources::json::read_resources;
use reckon_protocol::role::Role;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::ids::Id;
use crate::{Result, call_type, decode, invalid};

pub enum Event {
    Subscribed(Id),
    Offer(Offer),
    Rescind(Id),
    Task(TaskUpdate),
    Operation(OperationUpdate),
    AgentLost(Id),
    Error(String),
}

pub struct Offer {
    pub id: Id,
    pub agent: Id,
    pub role: Role,
    pub resources: Resources,
}

#[derive(Deserialize)]
pub struct TaskUpdate {
    pub task_id: Id,
    pub agent_id: Option<Id>,
    state: String,
    reason: Option<String>,
    /// Present if it is to be acknowledged.
    pub uuid: Option<String>,
}

#[derive(Deserialize)]
pub struct OperationUpdate {
    pub operation_id: Option<Id>,
    pub agent_id: Option<Id>,
    pub resource_provider_id: Option<Id>,
    state: String,
    /// Present if it is to be acknowledged.
    pub uuid: Option<Id>,
}

/// One for each offer of an OFFERS, and none for what the protocol lacks, such as a HEARTBEAT.
pub fn read(json: &Json) -> Result<Vec<Event>> {
    let kind = call_type(json)?;
    let name = kind.to_ascii_lowercase();
    let body = &json[&name];
    let place = |field| format!("{name}.{field}");
    let id = |field| decode::<Id>(&place(field), &body[field]);
    Ok(vec![match kind {
        "SUBSCRIBED" => Event::Subscribed(id("framework_id")?),
        "OFFERS" => return body["offers"].as_array().into_iter().flatten().map(offer).collect(),
        "RESCIND" => Event::Rescind(id("offer_id")?),
        "UPDATE" => Event::Task(decode(&place("status"), &body["status"])?),
        "UPDATE_OPERATION_STATUS" => Event::Operation(decode(&place("status"), &body["status"])?),
        "FAILURE" if body["executor_id"].is_null() => Event::AgentLost(id("agent_id")?),
        "ERROR" => Event::Error(decode(&place("message"), &body["message"])?),
        _ => return Ok(Vec::new()),
    }])
}

fn offer(json: &Json) -> Result<Event> {
    Ok(Event::Offer(Offer {
        id: decode("offer.id", &json["id"])?,
        agent: decode("offer.agent_id", &json["agent_id"])?,
        role: decode("offer.allocation_info.role", &json["allocation_info"]["role"])?,
        resources: read_resources(&json["resources"]).map_err(invalid)?.value,
    }))
}

impl TaskUpdate {
    pub fn is_answer(&self) -> bool {
        self.reason.as_deref() == Some("REASON_RECONCILIATION")
    }

    /// `None` for a state that the protocol lacks, such as TASK_STARTING.
    pub fn state(&self) -> Option<TaskState> {
        use TaskState::*;

        // That is Mesos's answer about a task that the named agent does not have.
        if self.is_answer() && self.state == Gone.name() {
            return Some(Unknown);
        }
        let live = [Staging, Running, Unreachable, Unknown];
        let ended = [Finished, Failed, Killed, Error, Dropped, Gone, GoneByOperator];
        live.into_iter().chain(ended).find(|state| state.name() == self.state)
    }
}

impl OperationUpdate {
    /// `None` for a state that the protocol lacks, such as OPERATION_RECOVERING.
    pub fn state(&self) -> Option<OperationState> {
        use OperationState::*;

        let all = [Pending, Finished, Failed, Error, Dropped, GoneByOperator, Unreachable, Unknown];
        all.into_iter().find(|state| state.name() == self.state)
    }
}
