//! One search by several processes. Here threads stand for them, each with its own graph and sockets.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use reckon_search::{Conclusion, Engine, Identity, Judge, Liveness, Options, Peers, Stop, search};

use crate::boxes::held;
use crate::machine::{Machine, unfair};
use crate::star::Star;
use crate::trace_of;

const LONG: Duration = Duration::from_secs(60);
const SHORT: Duration = Duration::from_secs(2);

fn free_addresses(count: usize) -> Vec<SocketAddr> {
    let listeners = Vec::from_iter((0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()));
    listeners.iter().map(|it| it.local_addr().unwrap()).collect()
}

fn in_each<T: Send>(processes: usize, work: impl Fn(&[SocketAddr], usize) -> T + Sync) -> Vec<T> {
    let (addresses, work) = (&free_addresses(processes), &work);
    std::thread::scope(|scope| {
        let all = Vec::from_iter((0..processes).map(|it| scope.spawn(move || work(addresses, it))));
        all.into_iter().map(|it| it.join().unwrap()).collect()
    })
}

fn alone() -> Options {
    Options { engine: Engine::Boxes, liveness: Liveness::Skipped, threads: 1, ..Options::default() }
}

fn among(addresses: &[SocketAddr], process: usize, threads: usize, patience: Duration) -> Options {
    let peers = Peers::meet(addresses, process, threads, Identity::default(), patience).unwrap();
    Options { peers: Some(peers.into()), ..alone() }
}

/// Its first node is the centre, and takes ever new values.
fn endless() -> Machine<u32> {
    Machine::new(vec![1], |&n: &u32| vec![unfair(2 * n), unfair(2 * n + 1)])
}

#[test]
fn any_number_of_processes_gives_the_same_verdict_and_counts() {
    let mut violated = 0;
    for seed in 0..12 {
        let system =
            Arc::new(Star { seed, biased: true, rarity: [u64::MAX, 20][seed as usize % 2] });
        let only = |options| Options { properties: Some(vec![1]), ..options };
        let expected = search(system.clone(), &only(alone()));
        let reports = in_each(1 + seed as usize / 4, |addresses, process| {
            search(system.clone(), &only(among(addresses, process, 2 + process, LONG)))
        });
        for report in &reports {
            assert_eq!(report.conclusion, expected.conclusion, "seed {seed}");
            if let [property] = report.violated()[..] {
                let (trace, judge) = (trace_of(report, property), Judge::new(&*system));
                let broken = judge.violations(&system, trace.last_step(), trace.last_state());
                assert!(broken.iter().any(|it| it.0 == 1));
                violated += 1;
            } else {
                assert_eq!((report.states, report.centres), (expected.states, expected.centres));
                assert_eq!((&report.outcomes, held(report)), (&expected.outcomes, held(&expected)));
            }
        }
    }
    assert!(violated > 0);
}

#[test]
fn a_limit_in_one_process_stops_them_all() {
    let conclusions = in_each(3, |addresses, process| {
        let max_memory = (process == 2).then_some(1);
        let options = Options { max_memory, ..among(addresses, process, 1, LONG) };
        search(endless().shared(), &options).conclusion
    });
    assert_eq!(conclusions, vec![Conclusion::Incomplete(Stop::MaxMemory); 3]);
}

#[test]
fn a_peer_that_hangs_is_given_up() {
    let conclusions = in_each(3, |addresses, process| {
        let options = among(addresses, process, 1, SHORT);
        let report = (process != 1).then(|| search(endless().shared(), &options));
        // The options keep its sockets open.
        (report.map(|it| it.conclusion), options)
    });
    for (conclusion, _) in [&conclusions[0], &conclusions[2]] {
        assert!(
            matches!(conclusion, Some(Conclusion::Incomplete(Stop::PeerLost(_)))),
            "{conclusion:?}"
        );
    }
}

#[test]
fn a_panic_in_one_process_leaves_no_proof_in_another() {
    let conclusions = in_each(2, |addresses, process| {
        let system = Machine::new(vec![1], move |&n: &u32| {
            assert!(process == 0 || n < 20, "a fault of this machine");
            Vec::from_iter((n < 200).then(|| unfair(n + 1)))
        });
        search(system.shared(), &among(addresses, process, 2, LONG)).conclusion
    });
    assert_eq!(conclusions[0], Conclusion::Incomplete(Stop::PeerLost("process 1 has gone".into())));
    assert!(matches!(conclusions[1], Conclusion::Incomplete(Stop::Panicked(_))));
}

fn error(met: io::Result<Peers>) -> io::Error {
    met.err().expect("they met")
}

#[test]
fn another_build_is_refused_by_every_process() {
    let errors = in_each(3, |addresses, process| {
        let identity = Identity::default().with("build", if process == 1 { "b" } else { "a" });
        error(Peers::meet(addresses, process, 1, identity, LONG)).to_string()
    });
    let (of_1, of_0) =
        ("process 1 has another build (b, not a)", "process 0 has another build (a, not b)");
    assert_eq!(errors, [of_1, of_0, of_1]);
}

#[test]
fn a_caller_that_is_no_peer_does_not_stand_for_one() {
    let results = in_each(2, |addresses, process| {
        if process == 0 {
            return Some(error(Peers::meet(addresses, 0, 1, Identity::default(), SHORT)));
        }
        let socket = (0..100).find_map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            TcpStream::connect(addresses[0]).ok()
        });
        socket?.write_all(b"GET / HTTP/1.0\r\n\r\n").err()
    });
    let error = results[0].as_ref().unwrap();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    assert!(error.to_string().starts_with("process 1 at 127.0.0.1:"), "{error}");
}
