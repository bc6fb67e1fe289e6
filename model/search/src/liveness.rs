//! Fair runs that never settle.
//!
//! A duty is a fair move: a delivery, or a choice that the system calls fair, named by its cell
//! and its input. A run is fair if each duty that is possible again and again is done again and
//! again (strong fairness). A run may also rest for ever in a state that has no duty.
//!
//! A fair run ends up in a strongly connected set of states within which each duty of any of them
//! is done. So we look for such a set with an unsettled state. There is no reduction here.

mod components;
mod net;

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use self::components::Components;
use self::net::{Link, Net};
use crate::graph::{EMPTY, Graph};
use crate::property::{PropertyId, PropertySet};
use crate::report::Stop;
use crate::watch::Watch;

/// A prefix and a loop, as indices of successors. The loop starts in an unsettled state.
pub(crate) struct Lasso {
    pub property: PropertyId,
    pub indices: Vec<usize>,
    pub loop_start: usize,
}

pub(crate) fn analyse(
    graph: &Arc<Graph>,
    properties: &PropertySet,
    watch: &Watch,
) -> Result<Vec<Lasso>, Stop> {
    let cut = || watch.reason().unwrap_or(Stop::Interrupted);
    let net = Net::build(graph, properties, watch).ok_or_else(cut)?;
    // For each property, its nearest unsettled state in a fair set, with that set.
    let mut nearest: HashMap<PropertyId, (u32, Vec<u32>)> = HashMap::new();
    let keep = |set: &[u32]| {
        for &property in properties {
            let unsettled =
                set.iter().filter(|&&state| graph.set(net.unsettled(state)).contains(&property));
            let Some(&first) = unsettled.min() else { continue };
            if nearest.get(&property).is_none_or(|known| first < known.0) {
                nearest.insert(property, (first, set.to_vec()));
            }
        }
    };
    fair_sets(&net, watch, keep).ok_or_else(cut)?;
    let lasso = |property| {
        let (start, set) = nearest.get(&property)?;
        let mut indices = net.path_to(*start);
        let loop_start = indices.len();
        indices.extend(fair_loop(&net, *start, &set.iter().copied().collect()));
        Some(Lasso { property, indices, loop_start })
    };
    Ok(properties.iter().copied().filter_map(lasso).collect())
}

/// Yields each greatest set that a fair run can stay in and that has an unsettled state.
fn fair_sets(net: &Net, watch: &Watch, mut found: impl FnMut(&[u32])) -> Option<()> {
    watch.may_take(net.len() * 32).then_some(())?;
    let mut components = Components::new(net);
    let mut regions = vec![(0..net.len() as u32).collect::<Vec<_>>()];
    while let Some(region) = regions.pop() {
        watch.poll(net.len() as u64, 0).then_some(())?;
        components.split(&region, |set, is_inside| {
            if set.iter().all(|&state| net.unsettled(state) == EMPTY) {
                return;
            }
            let inside =
                set.iter().flat_map(|&state| net.links(state)).filter(|link| is_inside(link.to));
            let done: HashSet<u32> = inside.filter_map(Link::duty).collect();
            // A fair run that stays here must in the end avoid the states with any other duty.
            let is_served = |&state: &u32| net.duties(state).all(|duty| done.contains(&duty));
            let served: Vec<u32> = set.iter().copied().filter(is_served).collect();
            if served.len() == set.len() {
                found(set);
            } else if !served.is_empty() {
                regions.push(served);
            }
        });
    }
    Some(())
}

/// A loop from `start` within a fair set that does every duty of each state it passes.
fn fair_loop(net: &Net, start: u32, set: &HashSet<u32>) -> Vec<usize> {
    let mut owed: BTreeSet<u32> = net.duties(start).collect();
    let mut done = BTreeSet::new();
    let (mut at, mut indices) = (start, Vec::new());
    while !owed.is_empty() || at != start {
        let is_goal = |link: &Link| match owed.is_empty() {
            true => link.to == start,
            false => link.duty().is_some_and(|duty| owed.contains(&duty)),
        };
        for index in nearest_link(net, at, set, is_goal) {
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
    set: &HashSet<u32>,
    is_goal: impl Fn(&Link) -> bool,
) -> Vec<usize> {
    let mut came_from = HashMap::from([(from, None)]);
    let mut queue = VecDeque::from([from]);
    while let Some(state) = queue.pop_front() {
        for (index, link) in net.links(state).iter().enumerate() {
            if !set.contains(&link.to) {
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
