//! The frameworks and the operator of one try: their calls, and the events that come back.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use reckon_audit::client::Client;
use reckon_protocol::ids::{AgentId, FrameworkId, Name};
use reckon_protocol::master::OperatorCall;
use reckon_protocol::messages::{FrameworkCall, Question, Subject};
use reckon_protocol::resources::Operation;
use reckon_spec::events::Event;
use reckon_wire::calls::{operator_call, scheduler_call};
use reckon_wire::{events, recordio};
use serde_json::Value as Json;

use crate::fit::Fit;
use crate::framework::{Framework, Receipt, Stream};
use crate::speaker::Speaker;
use crate::{Driver, Entry, Happening, Stop, Violation, judge, survey};

pub const SCHEDULER: &str = "/api/v1/scheduler";
pub const STREAM_ID: &str = "Mesos-Stream-Id";
/// How long the master may take over what it owes a client.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// The pause between two reads that wait for a change.
pub const LOOK_AGAIN: Duration = Duration::from_millis(20);

/// A record from the stream of this number, or its end.
type Record = (FrameworkId, usize, Option<Json>);

pub struct Clients<'a> {
    pub driver: &'a Driver<'a>,
    pub fit: &'a mut Fit,
    pub frameworks: BTreeMap<FrameworkId, Framework>,
    pub log: Vec<Entry>,
    pub violations: Vec<Violation>,
    /// The step of the trace that the next call stands for. Without one, it only steers.
    pub step: Option<usize>,
    /// Whether the master may have lost its records of operations, through no fault of its own.
    pub may_forget: bool,
    records: (Sender<Record>, Receiver<Record>),
    /// Numbers the streams and the questions of `catch_up`.
    count: usize,
}

impl<'a> Clients<'a> {
    pub fn new(driver: &'a Driver<'a>, fit: &'a mut Fit) -> Self {
        let frameworks = driver.cluster.layout.frameworks().map(|id| (id, Framework::default()));
        let (log, violations, records) = (Vec::new(), Vec::new(), mpsc::channel());
        Self {
            driver,
            fit,
            frameworks: frameworks.collect(),
            log,
            violations,
            step: None,
            may_forget: false,
            records,
            count: 0,
        }
    }

    pub fn framework(&mut self, id: FrameworkId) -> &mut Framework {
        self.frameworks.get_mut(&id).expect("a trace has only its scenario's frameworks")
    }

    pub fn those(&self, test: impl Fn(&Framework) -> bool) -> Vec<FrameworkId> {
        self.frameworks.iter().filter(|(_, it)| test(it)).map(|(&id, _)| id).collect()
    }

    pub fn note(&mut self, happening: Happening) {
        self.log.push(Entry { step: self.step.take(), happening });
    }

    /// All that the frameworks and the operator have asked for.
    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.log.iter().flat_map(|entry| entry.happening.operations())
    }

    pub fn json(&self, me: FrameworkId, call: &FrameworkCall) -> Json {
        scheduler_call(call, &Speaker { fit: self.fit, frameworks: &self.frameworks, me })
    }

    /// A refusal is logged, and is no error: a trace may make invalid calls.
    pub fn call(&mut self, me: FrameworkId, call: FrameworkCall) -> Result<(), Stop> {
        if let FrameworkCall::Subscribe { .. } = call {
            return self.subscribe(me, call);
        }
        let Some(stream) = &self.frameworks[&me].stream else { return Ok(()) };
        let sent =
            post(self.driver.client, SCHEDULER, &[(STREAM_ID, &stream.id)], &self.json(me, &call));
        let refusal = sent.as_ref().ok().cloned().flatten();
        if refusal.is_none() {
            self.called(me, &call);
        }
        self.note(Happening::Calls(me, call, refusal));
        sent.map(drop)
    }

    /// Returns the refusal, if there is one.
    pub fn operate(&mut self, call: OperatorCall) -> Result<Option<String>, Stop> {
        let speaker = Speaker { fit: self.fit, frameworks: &self.frameworks, me: FrameworkId(0) };
        let sent = post(self.driver.client, "/api/v1", &[], &operator_call(&call, &speaker));
        self.note(Happening::Operates(call, sent.as_ref().ok().cloned().flatten()));
        sent
    }

    pub fn called(&mut self, me: FrameworkId, call: &FrameworkCall) {
        let spec = &self.driver.cluster.spec;
        let framework = self.frameworks.entry(me).or_default();
        spec.framework_step(Event::Calls(call), &mut framework.history);
        if let FrameworkCall::Accept { offers, .. } | FrameworkCall::Decline { offers, .. } = call {
            framework.offers.retain(|id, _| !offers.contains(id));
        } else if *call == FrameworkCall::Teardown {
            framework.hang_up();
        } else if let Some(at) = framework.receipt(call) {
            framework.receipts[at].is_acknowledged = true;
        }
    }

    fn subscribe(&mut self, me: FrameworkId, call: FrameworkCall) -> Result<(), Stop> {
        let client = self.driver.client.separate();
        let (answer, is_first) =
            (client.post(SCHEDULER, &[], &self.json(me, &call)), self.frameworks[&me].id.is_none());
        let stream =
            answer.as_ref().ok().filter(|it| it.status == 200).and_then(|it| it.header(STREAM_ID));
        let Some(id) = stream.map(str::to_owned) else {
            let refusal = answer.map(survey::refusal);
            self.note(Happening::Calls(me, call, refusal.as_ref().ok().cloned()));
            let refusal = refusal?;
            return if is_first {
                Err(Stop::Failed(format!("SUBSCRIBE got {refusal}")))
            } else {
                Ok(())
            };
        };
        self.count += 1;
        let (number, records, mut body) = (self.count, self.records.0.clone(), answer?.body);
        std::thread::spawn(move || {
            while let Ok(Some(json)) = recordio::read(&mut body) {
                records.send((me, number, Some(json))).ok();
            }
            records.send((me, number, None)).ok();
        });
        self.disconnected(me);
        self.called(me, &call);
        let framework = self.framework(me);
        framework.stream = Some(Stream { id, number, client });
        if let FrameworkCall::Subscribe { principal, .. } = &call {
            framework.principal = principal.clone();
        }
        self.note(Happening::Calls(me, call, None));
        let has_answer =
            |it: &Self| it.frameworks[&me].is_subscribed() || it.frameworks[&me].stream.is_none();
        if !self.wait(PATIENCE, has_answer)? || self.frameworks[&me].id.is_none() {
            return Err(Stop::Failed(format!("{me} was not told that it is subscribed")));
        }
        Ok(())
    }

    fn disconnected(&mut self, me: FrameworkId) {
        let (driver, framework) = (self.driver, self.framework(me));
        framework.hang_up();
        driver.cluster.spec.framework_step(Event::Disconnects, &mut framework.history);
    }

    /// Takes events until the test passes, and says whether it did in time.
    pub fn wait(&mut self, most: Duration, test: impl Fn(&Self) -> bool) -> Result<bool, Stop> {
        let deadline = Instant::now() + most;
        while !test(self) {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else {
                return Ok(false);
            };
            if let Ok(record) = self.records.1.recv_timeout(left) {
                self.take(record)?;
            }
        }
        Ok(true)
    }

    /// Takes all that the master has sent to its frameworks so far, and says whether that is sure.
    /// Each asks about a task that never was, since the answer comes behind all else on its stream.
    pub fn catch_up(&mut self) -> Result<bool, Stop> {
        self.count += 1;
        let name = Name::from(&*format!("question-{}", self.count));
        let question = Question { agent: Some(AgentId(1)), subject: Subject::Task(name.clone()) };
        for me in self.those(Framework::is_subscribed) {
            let json = self.json(me, &FrameworkCall::Reconcile(vec![question.clone()]));
            let stream = self.frameworks[&me].stream.as_ref().map_or("", |it| &it.id);
            post(self.driver.client, SCHEDULER, &[(STREAM_ID, stream)], &json)?;
        }
        self.wait(PATIENCE, |it| {
            it.those(|it| it.is_subscribed() && !it.answers.contains(&name)).is_empty()
        })
    }

    /// Acknowledges each status that passes the test, and has not been yet.
    pub fn acknowledge(&mut self, test: fn(&Receipt) -> bool) -> Result<(), Stop> {
        for me in self.those(Framework::is_subscribed) {
            let due =
                self.frameworks[&me].receipts.iter().filter(|it| !it.is_acknowledged && test(it));
            for call in Vec::from_iter(due.map(|it| it.call.clone())) {
                self.call(me, call)?;
            }
        }
        Ok(())
    }

    fn take(&mut self, (me, number, json): Record) -> Result<(), Stop> {
        if self.frameworks[&me].stream.as_ref().is_none_or(|it| it.number != number) {
            return Ok(());
        }
        let Some(json) = json else {
            self.disconnected(me);
            return Ok(());
        };
        let unreadable = |error| Stop::Failed(format!("{me} cannot read an event: {error}"));
        for event in events::read(&json).map_err(unreadable)? {
            let framework = self.frameworks.entry(me).or_default();
            if let Some(event) = framework.hear(me, event, self.fit) {
                self.violations.extend(judge::event(&self.driver.cluster.spec, framework, &event));
                self.violations.extend(judge::ids(me, framework).filter(|_| !self.may_forget));
                self.log.push(Entry { step: None, happening: Happening::Hears(me, event) });
            }
        }
        // The next status of a task waits for this.
        self.acknowledge(|receipt| !receipt.is_in_protocol)
    }
}

impl Drop for Clients<'_> {
    fn drop(&mut self) {
        self.frameworks.values_mut().for_each(Framework::hang_up);
    }
}

/// Returns the refusal, if there is one.
pub fn post(
    client: &Client,
    path: &str,
    headers: &[(&str, &str)],
    call: &Json,
) -> Result<Option<String>, Stop> {
    let mut answer = client.post(path, headers, call)?;
    if !matches!(answer.status, 200 | 202) {
        return Ok(Some(survey::refusal(answer)));
    }
    // A connection is used again only once its answer is read.
    answer.body.read_to_end(&mut Vec::new())?;
    Ok(None)
}
