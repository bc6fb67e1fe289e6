//! What the operator API says of the cluster.

use reckon_audit::client::{Answer, Client};
use reckon_protocol::resources::Resources;
use reckon_protocol::resources::json::read_resource;
use reckon_wire::call;
use serde_json::Value as Json;

use crate::Stop;

pub struct LiveAgent {
    pub id: String,
    pub is_active: bool,
    pub total: Resources,
    /// What no task uses.
    pub free: Resources,
}

pub struct LiveFramework {
    pub id: String,
    pub name: String,
    pub offers: Vec<String>,
}

/// The body of the answer to a call that only reads.
pub fn get(client: &Client, kind: &str) -> Result<Json, Stop> {
    let answer = client.post("/api/v1", &[], &call(kind, Json::Null))?;
    if answer.status != 200 {
        return Err(Stop::Failed(format!("{kind} got {}", refusal(answer))));
    }
    let read = serde_json::from_reader::<_, Json>(answer.body);
    let mut json = read.map_err(|error| Stop::Failed(format!("the answer to {kind}: {error}")))?;
    let body = json.get_mut(kind.to_ascii_lowercase()).map(Json::take);
    Ok(body.unwrap_or_default())
}

/// The status, and the cause if the master gives one.
pub fn refusal(answer: Answer) -> String {
    let status = answer.status;
    format!("{status} {}", answer.excerpt()).trim().to_owned()
}

/// It changes when the master starts again.
pub fn master_id(client: &Client) -> Result<String, Stop> {
    let id = get(client, "GET_MASTER")?["master_info"]["id"].as_str().map(str::to_owned);
    id.ok_or_else(|| Stop::Failed("the answer to GET_MASTER names no master".into()))
}

/// In the order of their ids.
pub fn agents(client: &Client) -> Result<Vec<LiveAgent>, Stop> {
    let agent = |json: &Json| {
        let (total, used) = (sum(&json["total_resources"])?, sum(&json["allocated_resources"])?);
        let is_active = json["active"] == true && json["deactivated"] != true;
        let (id, free) = (text(&json["agent_info"]["id"]), total.saturating_sub(&used));
        Ok(LiveAgent { id, is_active, total, free })
    };
    let listed = get(client, "GET_AGENTS")?;
    let mut agents = items(&listed["agents"]).map(agent).collect::<Result<Vec<_>, Stop>>()?;
    agents.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(agents)
}

/// Those that are not torn down.
pub fn frameworks(client: &Client) -> Result<Vec<LiveFramework>, Stop> {
    let framework = |json: &Json| LiveFramework {
        id: text(&json["framework_info"]["id"]),
        name: json["framework_info"]["name"].as_str().unwrap_or_default().to_owned(),
        offers: items(&json["offers"]).map(|offer| text(&offer["id"])).collect(),
    };
    Ok(items(&get(client, "GET_FRAMEWORKS")?["frameworks"]).map(framework).collect())
}

/// Protobuf's JSON leaves an empty list out.
pub fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn text(id: &Json) -> String {
    id["value"].as_str().unwrap_or_default().to_owned()
}

fn sum(list: &Json) -> Result<Resources, Stop> {
    let entries = items(list).map(|it| read_resource(it).map(|read| read.value));
    let sum = entries.collect::<Result<Vec<_>, _>>().and_then(Resources::sum);
    sum.map_err(|error| Stop::Failed(format!("the answer to GET_AGENTS: {error}")))
}
