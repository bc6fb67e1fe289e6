//! SIGKILLs and cut connections under a busy framework and a busy operator.
//!
//! `CHAOS_SEED` chooses the faults and the work, and `CHAOS_FAULTS` says how many. How they
//! interleave is up to the machine, so a failing run keeps its journals.

mod busy;
mod ledger;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::support::proxy::Proxy;
use crate::support::{Node, Random, Work, assert_audit, until};
use ledger::Ledger;

const AGENTS: usize = 3;
const AGENT_OPTIONS: [&str; 2] = ["--provider=ssd:1000", "--status-retry-interval=300ms"];
const MASTER_OPTIONS: [&str; 2] =
    ["--allocation-interval=50ms", "--agent-reregister-timeout=600ms"];

struct Cluster<'a> {
    work: &'a Work,
    master: Option<Node>,
    agents: Vec<Option<Node>>,
    /// One for each agent, and the last for the clients.
    proxies: &'a [Proxy],
}

/// Ends the clients' work, even if the test fails.
struct Raised<'a>(&'a AtomicBool);

impl Drop for Raised<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn pause(random: &mut Random, most_millis: usize) {
    std::thread::sleep(Duration::from_millis(random.below(most_millis) as u64));
}

impl Cluster<'_> {
    fn start_agent(&self, index: usize) -> Option<Node> {
        Some(self.work.agent(
            &format!("agent-{index}"),
            &self.proxies[index].endpoint,
            &AGENT_OPTIONS,
        ))
    }

    fn connect(&self, proxy: &Proxy) {
        proxy.cut_and_lead_to(self.master.as_ref().map(|it| &it.endpoint));
    }

    fn inflict(&mut self, random: &mut Random) {
        let index = random.below(AGENTS);
        // Now and then a fault lasts until the agent is unreachable.
        let longest = [100, 100, 100, 1200][random.below(4)];
        match random.below(8) {
            0 | 1 => {
                self.proxies.iter().for_each(|proxy| proxy.hold_new_connections());
                kill(&mut self.master);
                pause(random, 100);
                self.master = Some(self.work.master(&MASTER_OPTIONS));
                self.proxies.iter().for_each(|proxy| self.connect(proxy));
            }
            2..=4 => {
                kill(&mut self.agents[index]);
                pause(random, longest);
                self.agents[index] = self.start_agent(index);
            }
            5 | 6 => {
                self.proxies[index].cut_and_lead_to(None);
                pause(random, longest);
                self.connect(&self.proxies[index]);
            }
            _ => self.connect(&self.proxies[AGENTS]),
        }
    }

    fn change_estimate(&self, random: &mut Random) {
        let estimate = json!({"resources": format!("cpus:{}", random.below(3))});
        self.agents[random.below(AGENTS)].as_ref().unwrap().call("UPDATE_ESTIMATE", estimate);
    }
}

fn kill(node: &mut Option<Node>) {
    let mut node = node.take().unwrap();
    assert!(node.is_alive(), "a node has stopped by itself");
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn nothing_confirmed_is_lost_and_everything_ends() {
    let (seed, faults) = (setting("CHAOS_SEED", 1), setting("CHAOS_FAULTS", 20));
    let work = Work::new();
    let master = work.master(&MASTER_OPTIONS);
    let proxies = Vec::from_iter((0..=AGENTS).map(|_| Proxy::new(&master.endpoint)));
    let mut cluster =
        Cluster { work: &work, master: Some(master), agents: Vec::new(), proxies: &proxies };
    cluster.agents = (0..AGENTS).map(|index| cluster.start_agent(index)).collect();
    let (ledger, is_over) = (Mutex::new(Ledger::new(&work)), AtomicBool::new(false));
    let clients = &proxies[AGENTS].endpoint;

    std::thread::scope(|scope| {
        let _over = Raised(&is_over);
        scope.spawn(|| busy::framework(clients, &ledger, Random(seed ^ 1 << 32), &is_over));
        scope.spawn(|| busy::operator(clients, &ledger, Random(seed ^ 2 << 32), &is_over));
        let mut random = Random(seed);
        for fault in 0..faults {
            // On a slow machine too, the faults must fall among work.
            if fault % 10 == 0 {
                let done = ledger.lock().unwrap().progress();
                until("the clients get on", || ledger.lock().unwrap().progress() > done + 20);
            }
            cluster.change_estimate(&mut random);
            pause(&mut random, 400);
            cluster.inflict(&mut random);
        }
    });

    let master = cluster.master.as_ref().unwrap();
    master.await_agents(AGENTS);
    let has_providers = || master.agents().iter().all(|it| it["resource_providers"].is_array());
    until("the providers are back", has_providers);
    until("no supervisor is left", || work.processes().is_empty());
    assert_eq!(master.call("GET_TASKS", Json::Null)["tasks"], json!([]));
    assert_eq!(master.call("GET_OPERATIONS", Json::Null), json!({}));
    let summary = ledger.into_inner().unwrap().settle(&master.agents());
    cluster.agents.iter_mut().chain([&mut cluster.master]).for_each(kill);
    println!("seed {seed}, {faults} faults: {summary}\n{}", assert_audit(work.path(), 0));
}
