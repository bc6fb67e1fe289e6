//! Stateright's explorer, with the results of our own search in place of its own.

mod jump;
mod model;
mod panel;
mod results;
mod server;

use std::sync::Arc;

use reckon_cluster::Cluster;
use reckon_search::Judge;

pub use results::Results;
pub use server::Server;

pub struct Explorer {
    cluster: Arc<Cluster>,
    judge: Judge<Cluster>,
    results: Results,
}

impl Explorer {
    pub fn new(cluster: Arc<Cluster>, results: Results) -> Self {
        Self { judge: Judge::new(&cluster), cluster, results }
    }

    /// The end of the shortest run that was found, or else the start.
    pub fn first_link(&self) -> String {
        link(self.results.runs.first().map_or(&[], |(trace, _)| &trace.indices))
    }
}

/// As Stateright encodes a path: the first state, and then each action's position.
fn encoded(indices: &[usize]) -> String {
    crate::text::joined([&0].into_iter().chain(indices), "/")
}

fn link(indices: &[usize]) -> String {
    format!("#/steps/{}", encoded(indices))
}
