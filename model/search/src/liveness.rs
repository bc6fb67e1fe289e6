//! Fair runs that never settle.
//!
//! A duty is a fair move: a delivery, or a choice that the system calls fair, named by its cell
//! and its input. A run is fair if each duty that is possible again and again is done again and
//! again (strong fairness). A run may also rest for ever in a state that has no duty.
//!
//! A fair run ends up in a *fair set*: a strongly connected set of states within which each duty of
//! any of them is done. No fair set may have an unsettled state, or owe something in all its states.
//! One that takes duties alone must also be at rest: it has a quiescent state, and changes no node.
//! There is no reduction here.

mod components;
mod net;
pub(crate) mod runaway;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use self::components::Components;
use self::net::{Link, Net};
use crate::graph::{Expander, Graph, Origin};
use crate::property::{Kind, PropertyId, PropertySet};
use crate::watch::Watch;

/// A prefix and a loop, as indices of successors.
pub(crate) struct Lasso {
    pub property: PropertyId,
    pub indices: Vec<usize>,
    pub loop_start: usize,
}

/// Which links a run takes.
type Follows = fn(&Link) -> bool;

/// The number of states, and the nearest lasso of each property that has one. `None` if a limit
/// stops it.
pub(crate) fn analyse(
    graph: &Arc<Graph>,
    properties: &PropertySet,
    watch: &Watch,
) -> Option<(u64, Vec<Lasso>)> {
    let net = Net::build(graph, watch, |_, _| true)?;
    watch.may_take(net.len() * 16).then_some(())?;
    let (mut components, mut expander) = (Components::new(&net), Expander::new(graph, false));
    let [eventual, leads_to, at_rest] =
        [Kind::Eventually, Kind::LeadsTo, Kind::AtQuiescence].map(|kind| {
            PropertySet::from_iter(
                properties.iter().copied().filter(|&id| graph.properties[id].kind == kind),
            )
        });
    let mut nearest: BTreeMap<PropertyId, (u32, Vec<u32>, Follows)> = BTreeMap::new();
    let mut blame = |properties: &PropertySet, start, set: &[u32], follows| {
        for &property in properties {
            if nearest.get(&property).is_none_or(|known| start < known.0) {
                nearest.insert(property, (start, set.to_vec(), follows));
            }
        }
    };
    let (any, duty): (Follows, Follows) = (|_| true, |link| link.duty().is_some());
    let all = (0..net.len() as u32).collect();
    for set in fair_sets(&net, &mut components, all, any) {
        watch.poll(net.len() as u64, 0).then_some(())?;
        for &state in &set {
            let unsettled = expander.at(net.row(state), Origin::UNKNOWN).unsettled(&eventual);
            blame(graph.set(unsettled), state, &set, any);
        }
        for &property in &leads_to {
            let owes = |&state: &u32| expander.at(net.row(state), Origin::UNKNOWN).owes(property);
            let owing = set.iter().copied().filter(owes).collect();
            for set in fair_sets(&net, &mut components, owing, any) {
                blame(&[property].into(), set.iter().copied().fold(u32::MAX, u32::min), &set, any);
            }
        }
        for set in fair_sets(&net, &mut components, set, duty) {
            let nodes = |&state: &u32| &net.row(state)[..graph.nodes];
            let is_at_rest = set.iter().all(|state| nodes(state) == nodes(&set[0]))
                && set.iter().any(|&it| expander.at(net.row(it), Origin::UNKNOWN).is_quiescent());
            if !is_at_rest {
                blame(&at_rest, set.iter().copied().fold(u32::MAX, u32::min), &set, duty);
            }
        }
    }
    let lasso = |(property, (start, set, follows)): (_, (_, Vec<u32>, Follows))| {
        let mut indices = net.path_to(start);
        let loop_start = indices.len();
        let set = HashSet::<u32>::from_iter(set);
        indices.extend(fair_loop(&net, start, &|link| follows(link) && set.contains(&link.to)));
        Lasso { property, indices, loop_start }
    };
    Some((net.len() as u64, nearest.into_iter().map(lasso).collect()))
}

/// The greatest fair sets within the region.
fn fair_sets(
    net: &Net,
    components: &mut Components,
    region: Vec<u32>,
    follows: Follows,
) -> Vec<Vec<u32>> {
    let (mut regions, mut found, mut done) = (vec![region], Vec::new(), Vec::new());
    while let Some(region) = regions.pop() {
        components.split(&region, follows, |set, is_inside| {
            let links = set.iter().flat_map(|&state| net.links(state));
            done.clear();
            done.extend(links.filter_map(|link| link.duty().filter(|_| is_inside(link.to))));
            done.sort_unstable();
            // A fair run that stays here must in the end avoid the states with any other duty.
            let is_served =
                |&state: &u32| net.duties(state).all(|it| done.binary_search(&it).is_ok());
            let served: Vec<u32> = set.iter().copied().filter(is_served).collect();
            if served.len() == set.len() {
                found.push(served);
            } else if !served.is_empty() {
                regions.push(served);
            }
        });
    }
    found
}

/// A loop from `start` within a fair set that does every duty of each state it passes.
fn fair_loop(net: &Net, start: u32, stays: &dyn Fn(&Link) -> bool) -> Vec<usize> {
    let mut owed: BTreeSet<u32> = net.duties(start).collect();
    let mut done = BTreeSet::new();
    let (mut at, mut indices) = (start, Vec::new());
    while !owed.is_empty() || at != start {
        let is_goal = |link: &Link| match owed.is_empty() {
            true => link.to == start,
            false => link.duty().is_some_and(|duty| owed.contains(&duty)),
        };
        for index in nearest_link(net, at, stays, is_goal) {
            let link = net.links(at)[index];
            done.extend(link.duty());
            at = link.to;
            owed.extend(net.duties(at));
            indices.push(index);
        }
        owed.retain(|duty| !done.contains(duty));
    }
    indices
}

/// The shortest way within the set that ends with a link that is a goal.
fn nearest_link(
    net: &Net,
    from: u32,
    stays: &dyn Fn(&Link) -> bool,
    is_goal: impl Fn(&Link) -> bool,
) -> Vec<usize> {
    let mut came_from = HashMap::from([(from, None)]);
    let mut queue = VecDeque::from([from]);
    while let Some(state) = queue.pop_front() {
        for (index, link) in net.links(state).iter().enumerate() {
            if !stays(link) {
                continue;
            }
            if is_goal(link) {
                let back = std::iter::successors(Some((state, index)), |(at, _)| came_from[at]);
                let mut indices: Vec<_> = back.map(|(_, index)| index).collect();
                indices.reverse();
                return indices;
            }
            came_from.entry(link.to).or_insert_with(|| {
                queue.push_back(link.to);
                Some((state, index))
            });
        }
    }
    unreachable!("a fair set is strongly connected, and does each of its duties")
}
