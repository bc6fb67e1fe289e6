//! Signals, cut connections and full disks under a busy framework and a busy operator.
//!
//! `CHAOS_SEED` chooses the faults and the work, and `CHAOS_FAULTS` says how many. How they
//! interleave is up to the machine, so a failing run keeps its journals.

mod busy;
mod ledger;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value as Json, json};

use crate::support::disk::Disk;
use crate::support::proxy::Proxy;
use crate::support::{Node, RESOURCES, Random, Work, assert_audit, fixed_address, skip, until};
use ledger::{FOREIGN, Ledger};

/// The agents are the nodes before it. The first of them is not root.
const MASTER: usize = AGENTS;
const AGENTS: usize = 3;
/// The audit needs all of a long run.
const JOURNAL_SIZE: &str = "--journal-size=4GB";
const AGENT_OPTIONS: [&str; 3] =
    ["--provider=ssd:1000", "--status-retry-interval=300ms", JOURNAL_SIZE];
const MASTER_OPTIONS: [&str; 3] =
    ["--allocation-interval=50ms", "--agent-reregister-timeout=400ms", JOURNAL_SIZE];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Kill,
    Terminate,
    Stop,
    Cut,
    FullDisk,
    FullProvider,
}

/// Each round has these, in an order of its own.
const ROUND: [Fault; 10] = {
    use Fault::{Cut, FullDisk, FullProvider, Kill, Stop, Terminate};
    [Kill, Kill, Kill, Terminate, Terminate, Stop, Cut, Cut, FullDisk, FullProvider]
};

struct Cluster<'a> {
    work: &'a Work,
    nodes: Vec<Option<Node>>,
    /// Each agent's, as options.
    addresses: Vec<[String; 2]>,
    /// One for each agent, and the last for the clients.
    proxies: &'a [Proxy],
    /// Each node's, and then each provider's. None if this user may not mount.
    disks: &'a [Disk],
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

fn directory(node: usize) -> String {
    if node == MASTER { "master".into() } else { format!("agent-{node}") }
}

impl Cluster<'_> {
    fn try_start(&self, node: usize) -> Node {
        let (name, master) = (directory(node), &self.proxies[node].endpoint);
        let address = self.addresses.get(node).into_iter().flatten().map(String::as_str);
        let options = Vec::from_iter(AGENT_OPTIONS.into_iter().chain(address));
        Node::try_start(&mut match node {
            MASTER => self.work.command("master", &name, &MASTER_OPTIONS),
            0 => self.work.unprivileged_agent(&name, master, &options),
            1.. => {
                let mut agent = self.work.command("agent", &name, &options);
                agent.args([RESOURCES, "--master", &master.address]);
                agent
            }
        })
    }

    fn start(&mut self, node: usize) {
        let started = self.try_start(node);
        assert!(!started.ready_line.is_empty(), "{} has not started", directory(node));
        self.nodes[node] = Some(started);
        if node == MASTER {
            self.proxies.iter().for_each(|proxy| self.connect(proxy));
        }
    }

    /// Another process may take the port of a master that has ended.
    fn take(&mut self, node: usize) -> Node {
        if node == MASTER {
            self.proxies.iter().for_each(Proxy::hold_new_connections);
        }
        let mut taken = self.nodes[node].take().unwrap();
        assert!(taken.is_alive(), "{} has stopped by itself", directory(node));
        taken
    }

    fn node(&self, node: usize) -> &Node {
        self.nodes[node].as_ref().unwrap()
    }

    fn connect(&self, proxy: &Proxy) {
        proxy.cut_and_lead_to(Some(&self.node(MASTER).endpoint));
    }

    fn inflict(&mut self, fault: Fault, random: &mut Random) {
        let node = random.below(AGENTS + 1);
        // Now and then a fault lasts until an agent is unreachable.
        let longest = [80, 80, 80, 80, 900][random.below(5)];
        match fault {
            Fault::Kill => drop(self.take(node)),
            Fault::Terminate => {
                let (code, log) = self.take(node).terminate();
                assert_eq!(code, 0, "{log}");
            }
            Fault::Stop => self.node(node).signal(Signal::STOP),
            Fault::Cut => self.proxies[node].cut_and_lead_to(None),
            Fault::FullDisk => self.starve(node, random),
            Fault::FullProvider => self.disks[MASTER + 1 + node % AGENTS].fill(),
        }
        pause(random, longest);
        match fault {
            Fault::Kill | Fault::Terminate | Fault::FullDisk => self.start(node),
            Fault::Stop => self.node(node).signal(Signal::CONT),
            Fault::Cut => self.connect(&self.proxies[node]),
            Fault::FullProvider => self.disks[MASTER + 1 + node % AGENTS].mend(),
        }
    }

    /// A node whose own disk is full may stop, and may not start, but it says why.
    fn starve(&mut self, node: usize, random: &mut Random) {
        let starving = self.take(node);
        let mut end = |mut starving: Node| {
            pause(random, 150);
            if !starving.is_alive() {
                let (code, log) = starving.end();
                assert!(code == 1 && log.contains("No space left on device"), "{code}: {log}");
            }
        };
        self.disks[node].fill();
        end(starving);
        end(self.try_start(node));
        self.disks[node].mend();
    }

    fn change_estimate(&self, random: &mut Random) {
        let estimate = json!({"resources": format!("cpus:{}", random.below(3))});
        self.node(random.below(AGENTS)).call("UPDATE_ESTIMATE", estimate);
    }
}

fn mount_disks(work: &Work) -> Vec<Disk> {
    let providers = (0..AGENTS).map(|agent| format!("{}/providers/ssd", directory(agent)));
    let paths = (0..=MASTER).map(directory).chain(providers);
    let disks: Vec<_> = paths.map_while(|path| Disk::mount(&work.join(&path))).collect();
    if disks.is_empty() {
        skip("the chaos test's full disks", "this user may not mount");
    }
    disks
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}

#[test]
fn nothing_confirmed_is_lost_and_everything_ends() {
    let (seed, faults) = (setting("CHAOS_SEED", 1), setting("CHAOS_FAULTS", 20));
    let work = Work::new();
    let disks = mount_disks(&work);
    let foreign = work.join("agent-1/volumes/db").join(FOREIGN);
    std::fs::create_dir_all(foreign.join("data")).unwrap();
    let master = work.master(&MASTER_OPTIONS);
    let proxies = Vec::from_iter((0..=AGENTS).map(|_| Proxy::new(&master.endpoint)));
    let nodes = (0..AGENTS).map(|_| None).chain([Some(master)]).collect();
    let addresses = (0..AGENTS).map(|_| fixed_address()).collect();
    let mut cluster = Cluster { work: &work, nodes, addresses, proxies: &proxies, disks: &disks };
    (0..AGENTS).for_each(|agent| cluster.start(agent));
    let (ledger, is_over) = (Mutex::new(Ledger::new(&work)), AtomicBool::new(false));
    let (clients, mut inflicted) = (&proxies[MASTER].endpoint, BTreeMap::new());

    std::thread::scope(|scope| {
        let _over = Raised(&is_over);
        scope.spawn(|| busy::framework(clients, &ledger, Random(seed ^ 1 << 32), &is_over));
        scope.spawn(|| busy::operator(clients, &ledger, Random(seed ^ 2 << 32), &is_over));
        let (mut random, mut round, mut done) = (Random(seed), Vec::new(), 0);
        for _ in 0..faults {
            if round.is_empty() {
                let needs_disks = |it: &Fault| matches!(it, Fault::FullDisk | Fault::FullProvider);
                round.extend(ROUND.into_iter().filter(|it| !(disks.is_empty() && needs_disks(it))));
                // On a slow machine too, the faults must fall among work.
                until("the clients get on", || ledger.lock().unwrap().progress() > done + 40);
                done = ledger.lock().unwrap().progress();
            }
            cluster.change_estimate(&mut random);
            pause(&mut random, 250);
            let fault = round.swap_remove(random.below(round.len()));
            cluster.inflict(fault, &mut random);
            *inflicted.entry(fault).or_insert(0) += 1;
        }
    });

    let master = cluster.node(MASTER);
    master.await_agents(AGENTS);
    let has_providers = || master.agents().iter().all(|it| it["resource_providers"].is_array());
    until("the providers are back", has_providers);
    until("no supervisor is left", || work.processes().is_empty());
    until("no executor is listed", || {
        master.call("GET_EXECUTORS", Json::Null)["executors"] == json!([])
    });
    assert_eq!(master.call("GET_TASKS", Json::Null)["tasks"], json!([]));
    assert_eq!(master.call("GET_OPERATIONS", Json::Null), json!({}));
    let summary = ledger.into_inner().unwrap().settle(&master.agents());
    assert!(foreign.join("data").exists());
    (0..=MASTER).for_each(|node| drop(cluster.take(node)));
    println!("seed {seed}, {inflicted:?}: {summary}\n{}", assert_audit(work.path(), 0));
}
