//! Which field multiplies a search's values. The search knows no types, so it reads `Debug` text.

use std::collections::{BTreeMap, HashSet};

use crate::graph::Graph;

const SAMPLE: usize = 200;

/// A path such as `master.agents.tasks`, in the cell that has the most values. From the top, it
/// takes the field with the most contents for as long as that explains much of its parent's.
pub(crate) fn busiest_field(graph: &Graph) -> Option<String> {
    let mut contents = BTreeMap::<Vec<&str>, HashSet<String>>::new();
    let texts = graph.sample_of_busiest(SAMPLE);
    for (path, content) in texts.iter().flat_map(|text| fields(text)) {
        contents.entry(path).or_default().insert(content);
    }
    let (mut path, mut variety) = (&[][..], texts.len());
    while let Some((child, seen)) = contents
        .iter()
        .filter(|(it, _)| it.len() == path.len() + 1 && it.starts_with(path))
        .max_by_key(|(_, seen)| seen.len())
        .filter(|(_, seen)| seen.len() > 1 && seen.len() * 4 >= variety)
    {
        (path, variety) = (child, seen.len());
    }
    (!path.is_empty()).then(|| path.join("."))
}

/// The text under each path of field names. The entries of a list or a map share their paths.
fn fields(text: &str) -> BTreeMap<Vec<&str>, String> {
    let (mut fields, mut open) = (BTreeMap::<_, String>::new(), Vec::<(usize, &str)>::new());
    for line in text.lines() {
        let content = line.trim_start();
        let indent = line.len() - content.len();
        open.retain(|it| it.0 < indent);
        let is_name = |word: &&str| word.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        open.extend(content.split_once(": ").map(|it| it.0).filter(is_name).map(|it| (indent, it)));
        for depth in 1..=open.len() {
            fields
                .entry(open[..depth].iter().map(|it| it.1).collect())
                .or_default()
                .push_str(content);
        }
    }
    fields
}
