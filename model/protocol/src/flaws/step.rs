//! Steps an actor within the layers of the flaws that are on.

use super::layer::{Handler, Layer, Step};
use crate::agent::{self, Agent};
use crate::allocator::{self, Allocator};
use crate::master::{self, Master};
use crate::messages::FromAgent;
use crate::outbox::{Outbox, Result};
use crate::provider::{self, Provider};

/// The functions of the layers of one kind.
macro_rules! of_kind {
    ($layers:ident, $kind:ident) => {
        $layers.iter().filter_map(|it| if let Layer::$kind(it) = *it { Some(it) } else { None })
    };
}

/// The master, the allocator, an agent or a provider.
pub trait Actor: Clone {
    type Input;
    type Effect;

    /// Takes an input within these layers. The last is the outermost.
    fn step_within(
        &mut self,
        layers: &[Layer],
        input: Self::Input,
        out: &mut Outbox<Self::Effect>,
    ) -> Result;
}

impl Actor for Master {
    type Input = master::Input;
    type Effect = master::Effect;

    fn step_within(
        &mut self,
        layers: &[Layer],
        input: Self::Input,
        out: &mut Outbox<Self::Effect>,
    ) -> Result {
        let own = Vec::from_iter(of_kind!(layers, Master));
        let seams = |mut seam: master::Seam| of_kind!(layers, Accept).for_each(|it| it(&mut seam));
        let mut step =
            |input| within(&own, self, input, out, &|it, input, out| it.step(input, &seams, out));
        // A layer sees one snapshot at a time, as the reference's handler does.
        if let master::Input::FromAgent { agent, session, message: FromAgent::Report(all) } = &input
            && !own.is_empty()
        {
            let (agent, session) = (*agent, *session);
            let mut reports = all.iter().map(|one| FromAgent::Report(vec![one.clone()]));
            return reports.try_for_each(|message| {
                step(master::Input::FromAgent { agent, session, message })
            });
        }
        step(input)
    }
}

impl Actor for Allocator {
    type Input = allocator::Input;
    type Effect = allocator::Effect;

    fn step_within(
        &mut self,
        layers: &[Layer],
        input: Self::Input,
        out: &mut Outbox<Self::Effect>,
    ) -> Result {
        let own = Vec::from_iter(of_kind!(layers, Allocator));
        let seams =
            |mut seam: allocator::Seam| of_kind!(layers, Cycle).for_each(|it| it(&mut seam));
        within(&own, self, input, out, &|it, input, out| it.step(input, &seams, out))
    }
}

impl Actor for Agent {
    type Input = agent::Input;
    type Effect = agent::Effect;

    fn step_within(
        &mut self,
        layers: &[Layer],
        input: Self::Input,
        out: &mut Outbox<Self::Effect>,
    ) -> Result {
        within(&Vec::from_iter(of_kind!(layers, Agent)), self, input, out, &Self::step)
    }
}

impl Actor for Provider {
    type Input = provider::Input;
    type Effect = provider::Effect;

    fn step_within(
        &mut self,
        layers: &[Layer],
        input: Self::Input,
        out: &mut Outbox<Self::Effect>,
    ) -> Result {
        within(&Vec::from_iter(of_kind!(layers, Provider)), self, input, out, &Self::step)
    }
}

type Around<A, I, E> = fn(&mut Step<A, I, E>) -> Result;

fn within<A: Clone, I, E>(
    layers: &[Around<A, I, E>],
    actor: &mut A,
    input: I,
    out: &mut Outbox<E>,
    reference: Handler<A, I, E>,
) -> Result {
    let Some((outermost, rest)) = layers.split_last() else { return reference(actor, input, out) };
    let inner = &|actor: &mut A, input, out: &mut _| within(rest, actor, input, out, reference);
    let mut step = Step { before: &actor.clone(), actor, input, out: Outbox::default(), inner };
    let result = outermost(&mut step);
    out.append(step.out);
    result
}
