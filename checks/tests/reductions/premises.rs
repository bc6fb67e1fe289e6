//! What the search takes on trust when it lets one state stand for its images: that channels,
//! guards, bounds and the checks on every state treat equal parts alike. And what boxes take on
//! trust: that a question reads no facts but those that it says.

use std::collections::HashSet;
use std::mem::discriminant;
use std::sync::Arc;

use reckon_cluster::{Cluster, Fact, Message, Renaming, successors};
use reckon_search::{
    Cell, ChannelId, Check, Judge, Kind, NodeId, Question, State, Step, Symmetry, System,
};

use crate::cluster;
use crate::random::{self, Dice};

struct Subject<'a> {
    cluster: &'a Cluster,
    judge: &'a Judge<Cluster>,
    checks: &'a [Check<<Cluster as System>::Check>],
}

fn image(state: &State<Cluster>, by: &Symmetry<Renaming>) -> State<Cluster> {
    let mut image = state.clone();
    for (node, to) in state.nodes.iter().zip(&by.nodes) {
        image.nodes[to.0] = Arc::new(by.renaming.apply(&**node));
    }
    for (channel, to) in state.channels.iter().zip(&by.channels) {
        image.channels[to.0] = Arc::new(by.renaming.apply(&**channel));
    }
    image
}

/// In another order, and without the repeats that are said not to count.
fn scrambled(cluster: &Cluster, facts: Vec<Fact>) -> Vec<Fact> {
    let mut seen = HashSet::new();
    facts.into_iter().rev().filter(|&fact| cluster.is_counted(&fact) || seen.insert(fact)).collect()
}

/// `step` led to `state`, and gives some messages to push.
fn assert_alike(
    &Subject { cluster, judge, checks }: &Subject<'_>,
    (step, state): (&Step<Message>, &State<Cluster>),
    by: &Symmetry<Renaming>,
) {
    let (image, renaming) = (image(state, by), &by.renaming);
    let (facts, their_facts) = (state.facts(cluster), scrambled(cluster, image.facts(cluster)));
    assert_eq!(cluster.is_quiescent(&facts), cluster.is_quiescent(&their_facts));
    assert_eq!(cluster.within_bounds(&facts), cluster.within_bounds(&their_facts));

    assert_eq!(duties(cluster, state), duties(cluster, &image));
    for (at, (channel, to)) in state.channels.iter().zip(&by.channels).enumerate() {
        let ours = cluster.heads(ChannelId(at), channel);
        let theirs = cluster.heads(*to, &image.channels[to.0]);
        assert_eq!(ours.len(), theirs.len());
        for (ours, theirs) in ours.into_iter().zip(theirs) {
            assert_eq!(by.nodes[ours.to.0], theirs.to);
            assert_eq!(renaming.apply(&ours.message), theirs.message);
            assert_eq!(renaming.apply(&ours.rest), theirs.rest);
        }
    }
    for (at, input) in inputs(cluster, state) {
        let theirs = renaming.apply(&input);
        assert_eq!(cluster.needs_facts(&input), cluster.needs_facts(&theirs));
        assert_eq!(
            cluster.admit(at, &input, &facts),
            cluster.admit(by.nodes[at.0], &theirs, &their_facts)
        );
    }
    for (cell, sent) in step.parts.iter().flat_map(|part| &part.sends) {
        let &Cell::Channel(at) = cell else { continue };
        let to = by.channels[at.0];
        assert_eq!(
            renaming.apply(&cluster.push(at, &state.channels[at.0], sent)),
            cluster.push(to, &image.channels[to.0], &renaming.apply(sent))
        );
    }
    for check in checks.iter().filter(|check| check.gated) {
        let applies = |facts| cluster.applies(&check.check, facts);
        assert_eq!(applies(&facts), applies(&their_facts));
    }
    let [ours, theirs] = [state, &image].map(|state| judge.verdicts(cluster, None, state));
    for ((property, ours), theirs) in judge.properties.iter().zip(&ours).zip(&theirs) {
        if matches!(property.kind, Kind::Always | Kind::Sometimes) {
            assert_eq!(discriminant(ours), discriminant(theirs), "{}", property.name);
        }
    }
}

fn assert_reads_enough(&Subject { cluster, checks, .. }: &Subject<'_>, state: &State<Cluster>) {
    let all = state.facts(cluster);
    let read =
        |question| Vec::from_iter(all.iter().copied().filter(|it| cluster.reads(question, it)));
    assert_eq!(cluster.is_quiescent(&all), cluster.is_quiescent(&read(Question::Quiescence)));
    assert_eq!(cluster.within_bounds(&all), cluster.within_bounds(&read(Question::Bounds)));
    for Check { check, .. } in checks.iter().filter(|check| check.gated) {
        assert_eq!(
            cluster.applies(check, &all),
            cluster.applies(check, &read(Question::Gate(check)))
        );
    }
    for (at, input) in inputs(cluster, state) {
        let facts = Vec::from_iter(
            all.iter().copied().filter(|it| cluster.reads(Question::Guard(&input), it)),
        );
        assert_eq!(cluster.admit(at, &input, &all), cluster.admit(at, &input, &facts), "{input:?}");
    }
}

/// Each choice and each head, with the node that it is for.
fn inputs(cluster: &Cluster, state: &State<Cluster>) -> Vec<(NodeId, Message)> {
    let mut inputs = Vec::new();
    for (at, node) in state.nodes.iter().enumerate() {
        inputs
            .extend(cluster.choices(NodeId(at), node).into_iter().map(|it| (NodeId(at), it.input)));
    }
    for (at, channel) in state.channels.iter().enumerate() {
        inputs.extend(
            cluster.heads(ChannelId(at), channel).into_iter().map(|it| (it.to, it.message)),
        );
    }
    inputs
}

/// How many fair moves can be made.
fn duties(cluster: &Cluster, state: &State<Cluster>) -> usize {
    let is_fair = |step: &Step<Message>| match step.source {
        Cell::Node(at) => cluster.choices(at, &state.nodes[at.0])[step.position].fair,
        Cell::Channel(_) => true,
    };
    let steps = successors(cluster, state).into_iter().map(|it| it.step).filter(is_fair);
    steps.map(|it| (it.source, it.position)).collect::<HashSet<_>>().len()
}

#[test]
fn a_state_and_its_image_are_treated_alike_along_random_runs() {
    let mut violated = 0;
    for seed in 0..120 {
        let dice = &mut Dice::new(seed);
        let text = random::scenario(dice, &[(2, 2), (3, 2), (2, 3)]);
        let cluster = cluster(&text, random::config(dice));
        let (judge, symmetries) = (Judge::new(&*cluster), cluster.symmetries());
        let subject = Subject { cluster: &cluster, judge: &judge, checks: &cluster.checks() };
        assert!(symmetries.len() >= 3, "{text}");
        let mut state = State::initial(&*cluster);
        for _ in 0..80 {
            let mut transitions = successors(&cluster, &state);
            if transitions.is_empty() {
                break;
            }
            let next = transitions.swap_remove(dice.below(transitions.len()));
            let by = &symmetries[dice.below(symmetries.len())];
            assert_alike(&subject, (&next.step, &next.state), by);
            assert_reads_enough(&subject, &next.state);
            state = next.state;
            if !judge.violations(&cluster, None, &state).is_empty() {
                violated += 1;
                break;
            }
        }
    }
    assert!(violated >= 5, "the runs should meet violations too, but met {violated}");
}
