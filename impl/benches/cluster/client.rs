//! The framework that every workload uses.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result};
use reckon::http::client::Endpoint;
use reckon::http::framework::Framework;
use serde_json::{Value as Json, json};

pub const ROLE: &str = "bench";

pub struct Client {
    pub framework: Framework,
    pub offers: VecDeque<Json>,
}

pub fn scalar(name: &str, amount: f64) -> Json {
    json!({"name": name, "type": "SCALAR", "scalar": {"value": amount}})
}

impl Client {
    /// It is offered nothing before its first REVIVE.
    pub fn new(master: &Endpoint) -> Result<Self> {
        Self::in_roles(master, &[ROLE.into()])
    }

    pub fn in_roles(master: &Endpoint, roles: &[String]) -> Result<Self> {
        let capabilities =
            [json!({"type": "MULTI_ROLE"}), json!({"type": "RESERVATION_REFINEMENT"})];
        let info =
            json!({"user": "nobody", "name": ROLE, "roles": roles, "capabilities": capabilities});
        let subscription = json!({"framework_info": info, "suppressed_roles": roles});
        Ok(Self { framework: Framework::subscribe(master, subscription)?, offers: VecDeque::new() })
    }

    pub fn call(&mut self, kind: &str) -> Result<()> {
        Ok(self.framework.call(kind, Json::Null)?)
    }

    /// Offers are put aside.
    pub fn next_event(&mut self) -> Result<Json> {
        let event = self.framework.events.recv_timeout(Duration::from_secs(60));
        let mut event = event.context("the master is silent")?;
        if let Some(Json::Array(offers)) = event.pointer_mut("/offers/offers").map(Json::take) {
            self.offers.extend(offers);
        }
        Ok(event)
    }

    pub fn next_offer(&mut self) -> Result<Json> {
        loop {
            match self.offers.pop_front() {
                Some(offer) => return Ok(offer),
                None => drop(self.next_event()?),
            }
        }
    }

    pub fn accept(&mut self, offer: &Json, operations: Json, refuse_seconds: u32) -> Result<()> {
        let filters = json!({"refuse_seconds": refuse_seconds});
        let body =
            json!({"offer_ids": [offer["id"]], "operations": operations, "filters": filters});
        Ok(self.framework.call("ACCEPT", body)?)
    }

    pub fn decline(&mut self, offer: &Json) -> Result<()> {
        let body = json!({"offer_ids": [offer["id"]], "filters": {"refuse_seconds": 3600}});
        Ok(self.framework.call("DECLINE", body)?)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.call("TEARDOWN").ok();
    }
}
