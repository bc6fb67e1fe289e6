//! Tarjan's strongly connected components, without recursion, on a part of the graph.

use super::net::{Link, Net};

/// Outside the region, or in a component that is finished.
const OUTSIDE: u32 = u32::MAX;
const UNSEEN: u32 = u32::MAX - 1;

pub(super) struct Components<'a> {
    net: &'a Net,
    /// A state's position on the stack of unfinished states, or one of the marks above.
    positions: Vec<u32>,
}

/// A state on the path of the depth-first walk.
struct Frame {
    state: u32,
    next_link: u32,
    /// The lowest position on the stack that it is known to reach.
    low: u32,
}

impl<'a> Components<'a> {
    pub fn new(net: &'a Net) -> Self {
        Components { net, positions: vec![OUTSIDE; net.len()] }
    }

    /// Yields each component of the region under the links that it `follows`, with a test for
    /// its members.
    pub fn split(
        &mut self,
        region: &[u32],
        follows: fn(&Link) -> bool,
        mut found: impl FnMut(&[u32], &dyn Fn(u32) -> bool),
    ) {
        let Components { net, positions } = self;
        region.iter().for_each(|&state| positions[state as usize] = UNSEEN);
        let (mut stack, mut path) = (Vec::new(), Vec::<Frame>::new());
        for &root in region {
            let mut reached = Some(root);
            loop {
                if let Some(state) = reached.take() {
                    let position = &mut positions[state as usize];
                    if *position == UNSEEN {
                        *position = stack.len() as u32;
                        stack.push(state);
                        path.push(Frame { state, next_link: 0, low: *position });
                    } else if let Some(frame) = path.last_mut() {
                        frame.low = frame.low.min(*position);
                    }
                }
                let Some(frame) = path.last_mut() else { break };
                if let Some(link) = net.links(frame.state).get(frame.next_link as usize) {
                    frame.next_link += 1;
                    reached = follows(link).then_some(link.to);
                    continue;
                }
                let (state, low) = (frame.state, frame.low);
                path.pop();
                if low == positions[state as usize] {
                    let is_member = |state: u32| (low..UNSEEN).contains(&positions[state as usize]);
                    found(&stack[low as usize..], &is_member);
                    stack.drain(low as usize..).for_each(|done| positions[done as usize] = OUTSIDE);
                } else if let Some(parent) = path.last_mut() {
                    parent.low = parent.low.min(low);
                }
            }
        }
    }
}
