//! A provider's inputs.

use reckon_protocol::provider::{Effect, Input, Provider};
use reckon_protocol::resources::Pool;

use crate::words::{OPERATION, resources, to_owner};
use crate::{shown, step};

/// A provider stores all of itself, so one that starts again is as it was.
pub struct Host(Provider);

impl Default for Host {
    fn default() -> Self {
        Self(Provider::new("ssd".into(), resources("raw-disk")))
    }
}

impl Host {
    pub fn take(&mut self, words: &[&str]) -> Vec<String> {
        let input = match *words {
            ["start"] => Input::Started,
            ["connected"] => Input::Connected,
            ["disk-converted"] => Input::DiskConverted { id: OPERATION, succeeded: true },
            ["disk-failed"] => Input::DiskConverted { id: OPERATION, succeeded: false },
            ["retry"] => Input::RetryOperation(OPERATION),
            _ => Input::FromAgent(to_owner(Pool::Provider(self.0.id.clone()), words)),
        };
        let show = |effect| {
            let Effect::Store(Provider { total, ledger, .. }) = effect else {
                return shown(effect);
            };
            let operations = Vec::from_iter(ledger.operations.values().map(|it| it.status.state));
            format!("Store {total} at {}, operations {operations:?}", ledger.version)
        };
        step(&mut self.0, input).into_iter().map(show).collect()
    }
}
