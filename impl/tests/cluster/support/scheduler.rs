use reckon::http::client::Endpoint;
use reckon::http::framework::Framework;
use serde_json::{Value as Json, json};

use super::PATIENCE;
use super::wire::{accept, framework_info, items, launch, scalar, text, with};

/// A framework that is offered something only when it asks, and acknowledges every status.
pub struct Scheduler {
    pub framework: Framework,
    role: String,
    unread: Vec<Json>,
}

impl Scheduler {
    pub fn new(master: &Endpoint, role: &str) -> Self {
        Self::with_id(master, role, Json::Null)
    }

    pub fn with_id(master: &Endpoint, role: &str, id: Json) -> Self {
        let info = with(with(framework_info(role), "id", id), "failover_timeout", json!(3600));
        let subscription = json!({"framework_info": info, "suppressed_roles": [role]});
        let framework = Framework::subscribe(master, subscription).unwrap();
        Self { framework, role: role.into(), unread: Vec::new() }
    }

    pub fn subscribe_again(&mut self, master: &Endpoint) {
        *self = Self::with_id(master, &self.role, self.framework.id.clone());
    }

    #[track_caller]
    pub fn call(&mut self, kind: &str, body: Json) {
        self.framework.call(kind, body).unwrap();
    }

    /// The oldest event from which `pick` gets something. `None` if the stream ends first.
    pub fn try_next(&mut self, pick: impl Fn(&Json) -> Option<&Json>) -> Option<Json> {
        loop {
            if let Some(index) = self.unread.iter().position(|event| pick(event).is_some()) {
                return pick(&self.unread.remove(index)).cloned();
            }
            let event = self.framework.events.recv_timeout(PATIENCE).ok()?;
            self.framework.acknowledge(&event).ok();
            self.unread.push(event);
        }
    }

    #[track_caller]
    pub fn next(&mut self, pick: impl Fn(&Json) -> Option<&Json>) -> Json {
        let found = self.try_next(pick);
        assert!(found.is_some(), "it never came; unread: {}", json!(self.unread));
        found.unwrap_or_default()
    }

    pub fn next_offer(&mut self) -> Option<Json> {
        self.try_next(|event| items(&event["offers"]["offers"]).first())
    }

    /// An offer for which `suits` holds. It is then the only one that the framework has.
    #[track_caller]
    pub fn offer_where(&mut self, suits: impl Fn(&Json) -> bool) -> Json {
        loop {
            self.call("REVIVE", Json::Null);
            let offer = self.next_offer().expect("no offer has come");
            self.call("SUPPRESS", Json::Null);
            // The answer follows whatever was offered before the SUPPRESS.
            self.call("RECONCILE", json!({"tasks": [{"task_id": {"value": "barrier"}}]}));
            self.status("barrier");
            let is_later = |it: &mut Json| matches!(text(&it["type"]), "OFFERS" | "RESCIND");
            let later = Vec::from_iter(self.unread.extract_if(.., is_later));
            let is_rescinded = later.iter().any(|it| it["rescind"]["offer_id"] == offer["id"]);
            let others = later.iter().flat_map(|it| items(&it["offers"]["offers"]));
            others.for_each(|other| self.accept(other, &[]));
            if suits(&offer) && !is_rescinded {
                return offer;
            }
            self.accept(&offer, &[]);
        }
    }

    #[track_caller]
    pub fn offer(&mut self) -> Json {
        self.offer_where(|_| true)
    }

    pub fn accept(&mut self, offer: &Json, operations: &[Json]) {
        self.call("ACCEPT", accept(offer, operations));
    }

    /// Launches a task with a tenth of a cpu and `more`.
    pub fn launch(&mut self, name: &str, command: &str, more: &[Json]) {
        let offer = self.offer();
        let resources = [&[scalar("cpus", 0.1)], more].concat();
        self.accept(&offer, &[launch(&offer, name, command, &resources)]);
    }

    #[track_caller]
    pub fn status(&mut self, task: &str) -> Json {
        self.next(|it| it["update"].get("status").filter(|it| text(&it["task_id"]) == task))
    }

    /// The task's next status that does not say it is live.
    #[track_caller]
    pub fn end_of(&mut self, task: &str) -> Json {
        loop {
            let status = self.status(task);
            if !matches!(text(&status["state"]), "TASK_STAGING" | "TASK_RUNNING") {
                return status;
            }
        }
    }

    /// Applies an operation with feedback to the offer, and returns its status.
    #[track_caller]
    pub fn apply(&mut self, offer: &Json, name: &str, operation: Json) -> Json {
        self.accept(offer, &[with(operation, "id", json!({"value": name}))]);
        self.next(|event| {
            let status = &event["update_operation_status"]["status"];
            (text(&status["operation_id"]) == name).then_some(status)
        })
    }
}
