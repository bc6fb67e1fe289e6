//! A hub and three equal leaves, with handlers drawn from a seed. It uses all that a system may:
//! guards, blanks, bounds, sends from node to node, views, gates and verdicts on steps.

use std::hash::{BuildHasher, Hash};

use reckon_search::{
    Cell, ChannelId, Check, Choice, Content, Head, Kind, NodeId, Property, Seen, Symmetry, System,
    Variant, Verdict,
};

const LEAVES: usize = 3;
const HUB: NodeId = NodeId(LEAVES);

/// Node `i` is a leaf, channel `i` leads to it and channel `LEAVES + i` from it. The hub holds a
/// number for each leaf.
pub struct Star {
    pub seed: u64,
    /// Whether the hub favours its first leaf, as a handler that walks a map does.
    pub biased: bool,
    /// One in so many verdicts is a violation.
    pub rarity: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Note {
    leaf: usize,
    word: u8,
}

const GUARDED: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Queued,
    Raised,
}

impl Star {
    fn draw(&self, bound: u64, key: impl Hash) -> u64 {
        foldhash::quality::FixedState::with_seed(self.seed).hash_one(key) % bound
    }

    fn verdict(&self, key: impl Hash) -> Verdict {
        match self.draw(self.rarity, key) {
            0 => Verdict::Violated("drawn".into()),
            _ => Verdict::Holds,
        }
    }
}

impl System for Star {
    type Node = Vec<u8>;
    type Channel = Vec<u8>;
    type Message = Note;
    type Fact = Fact;
    /// The property and the leaf.
    type Check = (usize, usize);
    type View = u8;
    type Renaming = [usize; LEAVES];

    fn initial(&self) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
        (vec![vec![0], vec![0], vec![0], vec![0; LEAVES]], vec![Vec::new(); 2 * LEAVES])
    }

    fn cell_name(&self, cell: Cell) -> String {
        format!("{cell:?}")
    }

    fn pack(&self, content: Content<'_, Self>) -> Vec<u8> {
        let (Content::Node(bytes) | Content::Channel(bytes)) = content;
        bytes.clone()
    }

    fn unpack_node(&self, bytes: &[u8]) -> Vec<u8> {
        bytes.into()
    }

    fn unpack_channel(&self, bytes: &[u8]) -> Vec<u8> {
        bytes.into()
    }

    fn choices(&self, at: NodeId, node: &Vec<u8>) -> Vec<Choice<Note>> {
        let note = Note { leaf: at.0, word: self.draw(3, node) as u8 };
        Vec::from_iter((at != HUB && node[0] < 2).then_some(Choice { input: note, fair: false }))
    }

    fn step(&self, at: NodeId, node: &Vec<u8>, input: &Note) -> Vec<Variant<Vec<u8>, Note>> {
        let is_hub = at == HUB;
        let mut leaf = input.leaf;
        if is_hub && self.biased && input.word == 1 {
            leaf = node.iter().position(|&number| number == 0).unwrap_or(leaf);
        }
        let place = if is_hub { leaf } else { 0 };
        let key = (is_hub, node[place], input.word);
        let variant = |which: u64| {
            let draw = |bound, what: &str| self.draw(bound, (key, which, what));
            let mut next = Variant::new(node.clone());
            // Each step that sends also uses up the node, so queues stay short.
            let top = if is_hub { 1 } else { 2 };
            if node[place] < top {
                next.node[place] += 1;
                let to = match (is_hub, draw(6, "to")) {
                    (true, _) => ChannelId(leaf).into(),
                    (false, 0) => HUB.into(),
                    (false, _) => ChannelId(LEAVES + leaf).into(),
                };
                next.sends.push((to, Note { leaf, word: draw(3, "word") as u8 }));
            } else if is_hub && draw(2, "reset") == 0 {
                next.node[place] = 0;
            }
            next.bounded = draw(4, "bounded") == 0;
            next.outcomes.push(draw(50, "outcome") as u16);
            next.verdicts.push((4, self.verdict((key, which))));
            next
        };
        (0..=self.draw(4, key) / 3).map(variant).collect()
    }

    fn push(&self, _: ChannelId, channel: &Vec<u8>, sent: &Note) -> Vec<u8> {
        [channel, &[sent.word][..]].concat()
    }

    fn heads(&self, at: ChannelId, channel: &Vec<u8>) -> Vec<Head<Vec<u8>, Note>> {
        let (to, leaf) = (NodeId(at.0.min(HUB.0)), at.0 % LEAVES);
        let head = channel.split_first();
        Vec::from_iter(head.map(|(&word, rest)| Head {
            to,
            message: Note { leaf, word },
            rest: rest.to_vec(),
        }))
    }

    fn facts(&self, _: Cell, content: Content<'_, Self>, facts: &mut Vec<Fact>) {
        match content {
            Content::Node(node) => facts.extend((node == &[1]).then_some(Fact::Raised)),
            Content::Channel(queue) => facts.extend(queue.iter().map(|_| Fact::Queued)),
        }
    }

    /// As a star, with each cell apart, or with each leaf's node in the centre.
    fn blocks(&self) -> Vec<Vec<Cell>> {
        let nodes = (0..LEAVES).map(|leaf| Cell::from(NodeId(leaf)));
        let links =
            (0..LEAVES).map(|leaf| vec![ChannelId(leaf).into(), ChannelId(LEAVES + leaf).into()]);
        let centre = vec![HUB.into()];
        match self.seed % 3 {
            0 => [centre]
                .into_iter()
                .chain(nodes.zip(links).map(|(node, link)| [vec![node], link].concat()))
                .collect(),
            1 => [centre]
                .into_iter()
                .chain(nodes.chain(links.flatten()).map(|it| vec![it]))
                .collect(),
            _ => [centre.into_iter().chain(nodes).collect()].into_iter().chain(links).collect(),
        }
    }

    fn needs_facts(&self, input: &Note) -> bool {
        input.word == GUARDED
    }

    fn admit(&self, _: NodeId, _: &Note, facts: &[Fact]) -> Option<u64> {
        let raised = facts.iter().filter(|&&fact| fact == Fact::Raised).count() as u64;
        (raised != 2).then_some(raised % 2)
    }

    fn complete(&self, input: &Note, token: u64) -> Note {
        Note { word: token as u8, ..*input }
    }

    fn within_bounds(&self, facts: &[Fact]) -> bool {
        facts.iter().filter(|&&fact| fact == Fact::Queued).count() <= 2
    }

    fn is_quiescent(&self, facts: &[Fact]) -> bool {
        !facts.contains(&Fact::Queued)
    }

    fn properties(&self) -> Vec<Property> {
        let kinds = [
            ("two actors", Kind::Always),
            ("gated", Kind::Always),
            ("at rest", Kind::AtQuiescence),
            ("witness", Kind::Sometimes),
            ("step", Kind::Always),
        ];
        kinds.map(|(name, kind)| Property { name, kind }).to_vec()
    }

    fn checks(&self) -> Vec<Check<(usize, usize)>> {
        let check = |property, leaf| Check {
            property,
            check: (property, leaf),
            cells: vec![NodeId(leaf).into(), ChannelId(leaf).into()],
            views: vec![HUB.into(), ChannelId(LEAVES + leaf).into()],
            gated: property == 1,
        };
        (0..4).flat_map(|id| (0..LEAVES).map(move |leaf| check(id, leaf))).collect()
    }

    fn applies(&self, _: &(usize, usize), facts: &[Fact]) -> bool {
        !facts.contains(&Fact::Raised)
    }

    fn view(&self, &(_, leaf): &(usize, usize), _: Cell, content: Content<'_, Self>) -> u8 {
        match content {
            Content::Node(hub) => hub[leaf],
            Content::Channel(queue) => queue.len() as u8,
        }
    }

    fn judge(&self, &(property, leaf): &(usize, usize), seen: &Seen<'_, Self>) -> Verdict {
        let cells = (seen.node(NodeId(leaf)), seen.channel(ChannelId(leaf)));
        let key = (property, cells, seen.view(HUB), seen.view(ChannelId(LEAVES + leaf)));
        match property {
            3 if self.draw(30, key) != 0 => Verdict::Nothing,
            _ => self.verdict(key),
        }
    }

    fn symmetries(&self) -> Vec<Symmetry<[usize; LEAVES]>> {
        let symmetry = |to: [usize; LEAVES]| Symmetry {
            nodes: to.into_iter().map(NodeId).chain([HUB]).collect(),
            channels: [to, to.map(|leaf| LEAVES + leaf)]
                .concat()
                .into_iter()
                .map(ChannelId)
                .collect(),
            renaming: to,
        };
        [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]].map(symmetry).into()
    }

    fn rename_node(&self, to: &[usize; LEAVES], node: &Vec<u8>) -> Vec<u8> {
        let mut renamed = node.clone();
        if node.len() == LEAVES {
            to.iter().zip(node).for_each(|(&place, &number)| renamed[place] = number);
        }
        renamed
    }

    fn rename_message(&self, to: &[usize; LEAVES], note: &Note) -> Note {
        Note { leaf: to[note.leaf], ..*note }
    }
}
