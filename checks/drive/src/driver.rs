//! The tries: each is prepared, played, judged and undone.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

use reckon_audit::client::Client;
use reckon_cluster::Cluster;
use reckon_protocol::master::OperatorCall;
use reckon_protocol::resources::Amount;
use reckon_spec::NO_FAILED_CHECK;
use serde_json::Value as Json;

use crate::clients::{Clients, LOOK_AGAIN, PATIENCE};
use crate::fit::Fit;
use crate::framework::OTHER_AGENT;
use crate::play::Player;
use crate::race::Timing;
use crate::{Report, Script, Settings, Stop, Violation, judge, survey};

pub struct Driver<'a> {
    pub(crate) client: &'a Client,
    pub(crate) cluster: &'a Cluster,
    pub(crate) script: &'a Script,
    /// A shell command for each of the script's outside steps.
    pub(crate) commands: BTreeMap<usize, String>,
    /// The id of the master that is being driven, unless a command may have replaced it.
    master: RefCell<Option<String>>,
}

impl<'a> Driver<'a> {
    pub fn new(
        client: &'a Client,
        cluster: &'a Cluster,
        script: &'a Script,
        commands: BTreeMap<usize, String>,
    ) -> Self {
        Self { client, cluster, script, commands, master: RefCell::default() }
    }

    /// An error means that nothing was done to the master.
    pub fn drive(&self, settings: &Settings) -> Result<Report, String> {
        let (mut fit, has_others) = self.survey(settings).map_err(Stop::cause)?;
        let restorations = self.restorations().map_err(Stop::cause)?;
        let mut report = Report::default();
        for number in 1..=settings.tries {
            report = self.attempt(&mut fit, settings, &report, &restorations);
            if has_others && let Some((_, how)) = report.parting.take() {
                report.stopped = Some(format!("{how}, which another framework may hold"));
            } else if !report.left.is_empty() && number < settings.tries {
                report.stopped.get_or_insert("the cluster is not as it was before the try".into());
            }
            if !report.violations.is_empty() || report.stopped.is_some() {
                break;
            }
        }
        Ok(Report { fit: described(&fit), ..report })
    }

    /// Also says whether the master has other frameworks.
    fn survey(&self, settings: &Settings) -> Result<(Fit, bool), Stop> {
        self.master.replace(Some(survey::master_id(self.client)?));
        let (agents, others) = (survey::agents(self.client)?, survey::frameworks(self.client)?);
        let removes = |call: &OperatorCall| matches!(call, OperatorCall::RemoveAgent(_));
        let danger = if let Some(other) = others.first() {
            Some(format!(
                "it has the framework {} ({}), and a trace can abort a master",
                other.id, other.name
            ))
        } else if let Some(busy) = agents.iter().find(|it| it.free != it.total) {
            Some(format!("it has tasks on the agent {}, and a trace can abort a master", busy.id))
        } else {
            let has_removal = self.script.operator_calls().any(removes);
            has_removal.then(|| "the trace removes an agent for good".to_owned())
        };
        if let Some(danger) = danger.filter(|_| !settings.is_throwaway) {
            return Err(Stop::Failed(format!("{danger}; give --throwaway if that does no harm")));
        }
        if let Some(Violation { property, reason }) = judge::books(self.client)?.first() {
            return Err(Stop::Failed(format!("its books break {property} already: {reason}")));
        }
        let fit = Fit::new(&self.cluster.scenario, &agents, settings.principal.clone());
        Ok((fit.map_err(Stop::Failed)?, !others.is_empty()))
    }

    fn attempt(
        &self,
        fit: &mut Fit,
        settings: &Settings,
        last: &Report,
        restorations: &[Json],
    ) -> Report {
        let (number, parted_at) = (last.tries + 1, last.parting.as_ref().map(|it| it.0));
        let mut report = Report { tries: number, ..Report::default() };
        let mut clients = Clients::new(self, fit);
        let timing = Timing { seed: settings.seed, number, draws: 0 };
        let player = Player { clients: &mut clients, timing, offers: BTreeMap::new(), parted_at };
        report.stopped = self.play(player, settings, &mut report).err().map(Stop::cause);
        let mut shown = clients.log.len();
        let mut death = self.death();
        if death.is_none() {
            if !clients.violations.is_empty() || self.script.has_race() {
                report.note_books(self.client);
            }
            let is_shown = !clients.violations.is_empty();
            match clients.undo(restorations) {
                Ok(left) => report.left = left,
                Err(stop) => {
                    report.left = vec![format!("what was still to undo at this: {}", stop.cause())]
                }
            }
            death = self.death();
            if !is_shown || death.is_some() {
                shown = clients.log.len();
            }
        }
        report.has_died = death.is_some();
        let death = death.map(|reason| Violation { property: NO_FAILED_CHECK.name, reason });
        for violation in clients.violations.drain(..).chain(death) {
            if report.violations.iter().all(|it| it.property != violation.property) {
                report.violations.push(violation);
            }
        }
        report.evidence.retain(|_| !report.violations.is_empty());
        report.log = clients.log.drain(..shown).collect();
        report
    }

    fn play(
        &self,
        mut player: Player,
        settings: &Settings,
        report: &mut Report,
    ) -> Result<(), Stop> {
        player.clients.prepare()?;
        let mut has_raced = false;
        for next in &self.script.moves {
            // What a race has broken can abort the master at any later call.
            if has_raced && next.racers.is_empty() {
                player.clients.catch_up()?;
                report.note_books(self.client);
            }
            has_raced = !next.racers.is_empty();
            if (settings.must_stop)() {
                return Err(Stop::Failed("it was interrupted, or ran out of time".into()));
            }
            match player.make(next) {
                Err(Stop::Parted(step, how)) => report.parting = Some((step, how)),
                made => made?,
            }
            if report.parting.is_some() || !player.clients.violations.is_empty() {
                break;
            }
        }
        // An audit of files can tell that they are of one moment only without these offers.
        player.decline_strays(Some(OTHER_AGENT))?;
        player.clients.judge()?;
        if player.clients.violations.is_empty() {
            player.offer_the_rest()?;
            player.clients.judge()?;
        }
        Ok(())
    }

    /// How the master has died, if it has. One that is merely slow has not.
    fn death(&self) -> Option<String> {
        let known = self.master.borrow().clone()?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            match survey::master_id(self.client) {
                Ok(id) if id == known => return None,
                Ok(_) => return Some("the master has died: a new one answers in its place".into()),
                Err(_)
                    if self
                        .client
                        .get("/health")
                        .is_err_and(|it| it.kind() == io::ErrorKind::ConnectionRefused) =>
                {
                    return Some("the master has died: its port refuses connections".into());
                }
                Err(_) if Instant::now() > deadline => return None,
                Err(_) => std::thread::sleep(LOOK_AGAIN),
            }
        }
    }

    pub(crate) fn forget_master(&self) {
        self.master.take();
    }

    pub(crate) fn await_master(&self) -> Result<(), Stop> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match survey::master_id(self.client) {
                Ok(id) => {
                    self.master.replace(Some(id));
                    return Ok(());
                }
                Err(stop) if Instant::now() > deadline => return Err(stop),
                Err(_) => std::thread::sleep(LOOK_AGAIN),
            }
        }
    }
}

impl Report {
    /// Keeps the first that show a fault, since a later call can hide it, and else the last that
    /// the master gave.
    fn note_books(&mut self, client: &Client) {
        if judge::shows_fault(&self.evidence) {
            return;
        }
        let books = judge::evidence(client);
        if !books.is_empty() {
            self.evidence = books;
        }
    }
}

fn described(fit: &Fit) -> Vec<String> {
    let agents = fit.agents.iter().map(|(agent, place)| format!("{agent} is {}", place.id));
    let scales = fit.scales.iter().map(|((name, is_provided), &(from, to))| {
        let [from, to] = [from, to].map(Amount::from_thousandths);
        format!("{name}:{from}{} is {name}:{to}", if *is_provided { " of a provider" } else { "" })
    });
    agents.chain(scales).collect()
}
