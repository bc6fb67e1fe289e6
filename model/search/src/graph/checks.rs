//! Judging a state: which checks are due, and what they said when they last read the same.

use super::expander::{Agenda, At, Scratch};
use super::interner::to_id;
use super::memo::pair;
use super::shortcuts::{FactSum, NONE, Shortcuts, kind};
use super::source::CheckPlan;
use super::table::{Key, scattered};
use super::{EMPTY, Graph, SetId, Slot, Slots, ValueId};
use crate::property::{PropertyId, PropertySet, Verdict};

/// The selected checks, by what makes them due.
pub(super) struct Checks {
    /// For each slot, those that read it alone, in any state. They are judged once for each value.
    lone: Vec<Vec<CheckPlan>>,
    /// Due when a cell that they read has changed.
    joint: Vec<CheckPlan>,
    /// Due when the facts say so.
    conditional: Vec<CheckPlan>,
    /// For each slot, how many views are taken of it.
    views: Vec<usize>,
}

impl Checks {
    pub fn new(plans: impl Iterator<Item = CheckPlan>, width: usize) -> Self {
        let lone = (0..width).map(|_| Vec::new()).collect();
        let mut checks =
            Checks { lone, joint: Vec::new(), conditional: Vec::new(), views: vec![0; width] };
        for mut plan in plans {
            for (slot, place) in &mut plan.views {
                *place = checks.views[*slot];
                checks.views[*slot] += 1;
            }
            match plan.cells[..] {
                _ if plan.gated || plan.quiescent => checks.conditional.push(plan),
                [slot] if plan.views.is_empty() => checks.lone[slot].push(plan),
                _ => checks.joint.push(plan),
            }
        }
        checks
    }
}

/// A check's verdict, without the reason.
const NOTHING: u32 = 0;
const HOLDS: u32 = 1;
const VIOLATED: u32 = 2;

impl At<'_> {
    /// What the state violates, but for checks that read the same as in the state before it.
    pub fn judge(&mut self) -> SetId {
        let (graph, state, scratch) = (self.graph, self.state, &mut *self.scratch);
        let (touched, mut violated) = (self.origin.touched, self.lone);
        for check in &graph.checks.joint {
            if (check.reads & touched != 0 || touched == Slots::MAX)
                && scratch.known.check(graph, check, state, &mut scratch.tally.held) == VIOLATED
            {
                violated = graph.inserted(violated, check.property);
            }
        }
        let quiescent = scratch.judge_due(graph, state, self.facts, &mut violated);
        if quiescent && scratch.known.closed {
            scratch.judge_images(graph, state, &mut violated);
        }
        violated
    }

    /// Whether a check of this property has something to judge in the state, and holds.
    pub fn holds(&mut self, property: PropertyId) -> bool {
        let (graph, agenda) = (self.graph, self.scratch.agenda(self.graph, self.state, self.facts));
        let Scratch { known, agendas, tally, .. } = &mut *self.scratch;
        let due = agendas[agenda].due.iter().map(|&at| &graph.checks.conditional[at]);
        let mut checks = graph.checks.lone.iter().flatten().chain(&graph.checks.joint).chain(due);
        checks.any(|it| {
            it.property == property && known.check(graph, it, self.state, &mut tally.held) == HOLDS
        })
    }

    pub fn is_quiescent(&mut self) -> bool {
        let agenda = self.scratch.agenda(self.graph, self.state, self.facts);
        self.scratch.agendas[agenda].quiescent
    }

    /// Which of these `Eventually` properties the state violates, be it quiescent or not.
    pub fn unsettled(&mut self, properties: &PropertySet) -> SetId {
        let (graph, agenda) = (self.graph, self.scratch.agenda(self.graph, self.state, self.facts));
        let Scratch { known, agendas, tally, .. } = &mut *self.scratch;
        let open = agendas[agenda].open.iter().map(|&at| &graph.checks.conditional[at]);
        open.filter(|it| properties.contains(&it.property))
            .filter(|it| known.check(graph, it, self.state, &mut tally.held) == VIOLATED)
            .fold(EMPTY, |set, it| graph.inserted(set, it.property))
    }

    /// Whether something is owed in the state under this `LeadsTo` property.
    pub fn owes(&mut self, property: PropertyId) -> bool {
        let (graph, agenda) = (self.graph, self.scratch.agenda(self.graph, self.state, self.facts));
        let Scratch { known, agendas, tally, .. } = &mut *self.scratch;
        let mut open = agendas[agenda].open.iter().map(|&at| &graph.checks.conditional[at]);
        open.any(|it| {
            it.property == property
                && known.check(graph, it, self.state, &mut tally.held) != NOTHING
        })
    }
}

impl Scratch {
    /// Runs the conditional checks that are due, and says whether the state is quiescent.
    #[inline]
    fn judge_due(
        &mut self,
        graph: &Graph,
        state: &[ValueId],
        facts: Key,
        violated: &mut SetId,
    ) -> bool {
        let agenda = self.agenda(graph, state, facts);
        for &check in &self.agendas[agenda].due {
            let check = &graph.checks.conditional[check];
            if self.known.check(graph, check, state, &mut self.tally.held) == VIOLATED {
                *violated = graph.inserted(*violated, check.property);
            }
        }
        self.agendas[agenda].quiescent
    }

    /// A check at quiescence may run a handler to see what it would do, and a handler need not
    /// treat equal parts alike. So such a state is judged in each of its images.
    #[cold]
    fn judge_images(&mut self, graph: &Graph, state: &[ValueId], violated: &mut SetId) {
        let mut image = state.to_vec();
        for by in 1..graph.group.len() {
            self.images.write(graph, state, by, &mut image);
            let (facts, _) = self.known.enter(graph, &image, &mut self.tally.held);
            self.judge_due(graph, &image, facts, violated);
        }
    }

    #[inline]
    fn agenda(&mut self, graph: &Graph, state: &[ValueId], facts: Key) -> usize {
        let known = self.known.agendas.get(facts);
        known.unwrap_or_else(|| self.learn_agenda(graph, state, facts)) as usize
    }

    #[cold]
    fn learn_agenda(&mut self, graph: &Graph, state: &[ValueId], key: Key) -> u32 {
        let (checks, facts) = (&graph.checks.conditional, &mut self.known.facts);
        facts.load(state);
        let is_open = |&at: &usize| !checks[at].gated || facts.applies(checks[at].index);
        let open: Vec<_> = (0..checks.len()).filter(is_open).collect();
        let quiescent = facts.is_quiescent();
        let due = open.iter().copied().filter(|&at| quiescent || !checks[at].quiescent).collect();
        let agenda = Agenda { quiescent, open, due };
        let position = self.agendas.iter().position(|known| *known == agenda);
        let position = position.unwrap_or_else(|| {
            self.agendas.push(agenda);
            self.agendas.len() - 1
        });
        self.known.agendas.insert(key, to_id(position))
    }
}

/// What holds is added to `held` only when a verdict is new to the thread, which is seldom.
impl Shortcuts {
    /// The key of the state's facts, and what the checks that read one cell find violated.
    #[inline]
    pub fn enter(
        &mut self,
        graph: &Graph,
        state: &[ValueId],
        held: &mut PropertySet,
    ) -> (Key, SetId) {
        let (mut facts, mut violated) = (FactSum::default(), EMPTY);
        for (slot, &value) in state.iter().enumerate() {
            let local = match self.values.get(value as usize) {
                Some(local) if local.views != NONE => local,
                _ => {
                    self.learn_value(graph, value, slot, held);
                    &self.values[value as usize]
                }
            };
            facts = facts.plus(local.facts);
            violated = graph.union(violated, local.violated);
        }
        (facts.key(), violated)
    }

    #[cold]
    fn learn_value(&mut self, graph: &Graph, value: ValueId, slot: Slot, held: &mut PropertySet) {
        self.facts_of(graph, value);
        let local = &mut self.values[value as usize];
        let (holds, violated) = graph.judge_alone(value);
        held.extend(graph.set(holds));
        local.violated = violated;
        local.views = to_id(self.views.len());
        self.views.resize(self.views.len() + graph.checks.views[slot], 0);
    }

    #[inline]
    fn check(
        &mut self,
        graph: &Graph,
        check: &CheckPlan,
        state: &[ValueId],
        held: &mut PropertySet,
    ) -> u32 {
        let kind = kind::CHECKS + 2 * check.index as u64;
        let mut key = Key::from(kind) << 64;
        for &slot in &check.cells {
            key = key.wrapping_add(scattered(kind, state[slot].into()));
        }
        for &(slot, place) in &check.views {
            let value = state[slot];
            let view = &mut self.views[self.values[value as usize].views as usize + place];
            if *view == 0 {
                *view = scattered(kind + 1, pair(slot as u32, graph.view(check, value)));
            }
            key = key.wrapping_add(*view);
        }
        let known = self.verdicts.get(key);
        known.unwrap_or_else(|| self.verdicts.insert(key, graph.judge(check, state, held)))
    }
}

impl Graph {
    /// What holds and what is violated, by the checks that read this value and nothing else.
    pub fn judge_alone(&self, value: ValueId) -> (SetId, SetId) {
        *self.values.get(value).judgement.get_or_init(|| {
            let (mut holds, mut violated) = (EMPTY, EMPTY);
            for check in &self.checks.lone[self.slot(value)] {
                match self.verdict(check, &[value], &[]) {
                    HOLDS => holds = self.inserted(holds, check.property),
                    VIOLATED => violated = self.inserted(violated, check.property),
                    _ => {}
                }
            }
            (holds, violated)
        })
    }

    /// The other checks, but for those that wait for quiescence.
    pub fn comparisons(&self) -> impl Iterator<Item = &CheckPlan> {
        self.checks.joint.iter().chain(&self.checks.conditional).filter(|it| !it.quiescent)
    }

    pub fn is_violated(
        &self,
        check: &CheckPlan,
        cells: &[ValueId],
        views: &[u32],
        held: &mut PropertySet,
    ) -> bool {
        let verdict = self.verdict(check, cells, views);
        held.extend((verdict == HOLDS).then_some(check.property));
        verdict == VIOLATED
    }

    #[cold]
    pub fn view(&self, check: &CheckPlan, value: ValueId) -> u32 {
        self.views.get_or(pair(check.index as u32, value), || self.source.view(check.index, value))
    }

    #[cold]
    fn judge(&self, check: &CheckPlan, state: &[ValueId], held: &mut PropertySet) -> u32 {
        let cells: Vec<_> = check.cells.iter().map(|&slot| state[slot]).collect();
        let views: Vec<_> = check.views.iter().map(|it| self.view(check, state[it.0])).collect();
        let verdict = self.verdict(check, &cells, &views);
        held.extend((verdict == HOLDS).then_some(check.property));
        verdict
    }

    fn verdict(&self, check: &CheckPlan, cells: &[ValueId], views: &[u32]) -> u32 {
        match self.source.judge(check.index, cells, views) {
            Verdict::Holds => HOLDS,
            Verdict::Violated(_) if self.binding.contains(&check.property) => VIOLATED,
            Verdict::Violated(_) | Verdict::Nothing => NOTHING,
        }
    }
}
