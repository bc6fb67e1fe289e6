//! The level-order search behind Stateright's `Checker`.

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use stateright::{Checker, Model, Path};

use super::interned::{Interned, Row};
use super::{Ending, Pass, confirm, levels};
use crate::options::Options;
use crate::report::Stop;
use crate::watch::Watch;

/// Its discoveries are the shortest counterexamples. It keeps no paths to witnesses.
pub struct LevelOrder {
    model: Interned,
    watch: Arc<Watch>,
    /// With whether the reduced pass stands.
    result: Arc<OnceLock<(Pass, bool)>>,
    handles: Vec<JoinHandle<()>>,
}

impl LevelOrder {
    pub fn spawn(model: Interned, options: &Options) -> Self {
        LevelOrder::watched(model, Arc::new(Watch::new(options)))
    }

    pub(crate) fn watched(model: Interned, watch: Arc<Watch>) -> Self {
        let result = Arc::new(OnceLock::new());
        let shared = (model.graph.clone(), watch.clone(), result.clone());
        let handle = std::thread::spawn(move || {
            let (graph, watch, result) = shared;
            let passes = watch.guard(|| confirm(levels::explore(&graph, &watch), &graph, &watch));
            result.get_or_init(|| passes.unwrap_or_else(|| (Pass::failed(&watch), true)));
        });
        LevelOrder { model, watch, result, handles: vec![handle] }
    }

    pub(crate) fn wait(self) -> (Pass, bool) {
        self.join().result.wait().clone()
    }

    /// Why the search was cut short, if it was. `is_done` does not tell.
    pub fn stop(&self) -> Option<Stop> {
        match &self.result.get()?.0.ending {
            Ending::Cut { stop, .. } => Some(stop.clone()),
            _ => None,
        }
    }

    fn path(&self, indices: &[usize]) -> Option<Path<Row, Row>> {
        let mut rows = self.model.init_states();
        for &index in indices {
            rows.push(self.model.next_states(rows.last()?).into_iter().nth(index)?);
        }
        Path::from_actions(&self.model, rows[0].clone(), &rows[1..])
    }
}

impl Checker<Interned> for LevelOrder {
    fn model(&self) -> &Interned {
        &self.model
    }

    /// As Stateright counts: the initial state, and one for each transition.
    fn state_count(&self) -> usize {
        let finished = self.result.get().map(|(pass, _)| pass.tally.transitions as usize + 1);
        finished.unwrap_or_else(|| self.unique_state_count())
    }

    fn unique_state_count(&self) -> usize {
        self.result.get().map_or(self.watch.states.load(Relaxed), |(pass, _)| pass.states) as usize
    }

    /// As Stateright counts: the initial state has depth 1.
    fn max_depth(&self) -> usize {
        self.result.get().map_or(self.watch.depth.load(Relaxed), |(pass, _)| pass.depth) + 1
    }

    fn discoveries(&self) -> HashMap<&'static str, Path<Row, Row>> {
        let Some((Pass { ending: Ending::Violated(runs), .. }, _)) = self.result.get() else {
            return HashMap::new();
        };
        let discovery = |(property, indices): &(usize, Vec<usize>)| {
            let path = self.path(indices).expect("a trace is a run of the model");
            (self.model.graph.properties[*property].name, path)
        };
        runs.iter().map(discovery).collect()
    }

    fn handles(&mut self) -> Vec<JoinHandle<()>> {
        std::mem::take(&mut self.handles)
    }

    fn is_done(&self) -> bool {
        self.result.get().is_some()
    }
}
