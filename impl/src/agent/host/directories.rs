//! Keeps what is offered in step with the directories that exist.
//!
//! The protocol takes it that a volume's directory can be made and stays. Where it is not so, the
//! host uses what the protocol allows at any moment: a link may break, and a provider may be away.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use reckon_protocol::agent::Input;
use reckon_protocol::messages::{ToAgent, ToOwner};
use reckon_protocol::provider;
use reckon_protocol::resources::{Operation, Resources};

use super::Host;
use crate::agent::Step;
use crate::agent::files::warn_of;

const SURVEY_INTERVAL: Duration = Duration::from_secs(10);
/// While a directory is missing, or is being deleted.
const SHORT_SURVEY_INTERVAL: Duration = Duration::from_secs(1);

fn created_by(message: &ToAgent) -> Option<&Resources> {
    if let ToAgent::ToOwner { message: ToOwner::Apply { spec, .. }, .. } = message
        && let Operation::Create { volumes } = &spec.operation
    {
        return Some(volumes);
    }
    None
}

impl Host {
    /// An owner that has seen a CREATE confirms it, so the directories are made first. If that
    /// fails, the message is lost with its link, and the master has it reported as dropped.
    pub(super) fn on_master_message(&mut self, message: ToAgent) -> Result<()> {
        if self.link.is_none() {
            return Ok(());
        }
        let created = created_by(&message).cloned();
        if let Some(volumes) = &created {
            // A DESTROY of the same id may be on its way to a provider.
            self.take_queued_steps()?;
            if let Err(error) = self.volumes.prepare(volumes) {
                tracing::warn!("dropping a CREATE, and connecting anew: {error:#}");
                self.volumes.drop_unclaimed();
                self.commit()?;
                self.link = None;
                return Ok(());
            }
        }
        self.journal.links.values_mut().for_each(|traffic| traffic.received += 1);
        self.step(Step::Agent(Input::FromMaster(message)))?;
        if created.is_some() {
            self.take_queued_steps()?;
            self.volumes.drop_unclaimed();
        }
        Ok(())
    }

    /// Commits the latest stores together with the tombstones that they have led to.
    pub(super) fn empty_trash(&mut self) -> Result<()> {
        self.commit()?;
        self.volumes.trash.empty(false);
        self.next_survey = self.next_survey.min(Instant::now() + SHORT_SURVEY_INTERVAL);
        Ok(())
    }

    /// Starts the providers whose disks are there, and tells the master of missing volumes.
    pub(super) fn survey(&mut self) {
        for (id, provider) in &self.node.providers {
            let Some(has_warned) = self.unstarted_providers.get_mut(id) else { continue };
            match self.volumes.require_disks(provider) {
                Ok(()) => {
                    self.unstarted_providers.remove(id);
                    let inputs = [provider::Input::Started, provider::Input::Connected];
                    self.queue.extend(inputs.map(|input| Step::Provider(id.clone(), input)));
                }
                Err(_) if *has_warned => {}
                Err(error) => {
                    tracing::warn!("the provider `{id}` is away until this is mended: {error:#}");
                    *has_warned = true;
                }
            }
        }
        let missing = self.volumes.all().filter(|(path, _)| !path.is_dir());
        let (paths, keys): (Vec<_>, BTreeSet<_>) =
            missing.map(|(path, key)| (path.clone(), *key)).unzip();
        if keys != self.hello.borrow().missing_volumes {
            warn_of("these volumes are not offered until their directories are back", &paths);
            self.hello.send_modify(|hello| hello.missing_volumes = keys);
        }
        let trash = &mut self.volumes.trash;
        trash.empty(!trash.is_busy());
        let is_settled =
            paths.is_empty() && self.unstarted_providers.is_empty() && !trash.is_busy();
        self.next_survey =
            Instant::now() + if is_settled { SURVEY_INTERVAL } else { SHORT_SURVEY_INTERVAL };
    }
}
