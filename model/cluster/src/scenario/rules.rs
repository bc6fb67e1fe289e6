//! The `[[never]]` and `[[leads-to]]` tables of a scenario file.

use reckon_spec::rules::{MOST_EVENTS, QUESTION, Rule};
use reckon_spec::vocabulary::Pattern;

use super::document::{Item, Result, Table};

/// Of each kind.
const MAX_RULES: usize = 16;
const MAX_NAME_CHARS: usize = 64;

pub(super) fn read(file: &Table, agents: usize, frameworks: usize) -> Result<Vec<Rule>> {
    let within = |rule: Rule| rule.within(agents, frameworks);
    let mut rules = Vec::new();
    for item in file.each("never", MAX_RULES, Ok)? {
        let table = item.table(&["name", "sequence"])?;
        let name = name(needed(item, &table, "name")?, &rules)?;
        let sequence = needed(item, &table, "sequence")?;
        let rule = Rule::never(name, events(sequence, MOST_EVENTS)?);
        rules.push(sequence.blame(rule.and_then(within))?);
    }
    for item in file.each("leads-to", MAX_RULES, Ok)? {
        let table = item.table(&["name", "from", "to"])?;
        let name = name(needed(item, &table, "name")?, &rules)?;
        let (from, to) = (event(needed(item, &table, "from")?)?, needed(item, &table, "to")?);
        let rule = Rule::leads_to(name, from, events(to, MOST_EVENTS - 1)?);
        rules.push(to.blame(rule.and_then(within))?);
    }
    Ok(rules)
}

fn needed<'a>(rule: Item, table: &Table<'a>, key: &str) -> Result<Item<'a>> {
    table.get(key).ok_or_else(|| rule.error(format!("`[[{}]]` needs `{key}`", rule.key)))
}

/// It becomes part of file names and of commands.
fn name<'a>(item: Item<'a>, earlier: &[Rule]) -> Result<&'a str> {
    let name = item.text()?;
    let is_plain = |it: char| it.is_ascii_alphanumeric() || it == '-' || it == '_';
    if !name.starts_with(char::is_alphanumeric)
        || name.len() > MAX_NAME_CHARS
        || !name.chars().all(is_plain)
    {
        let form = format!("up to {MAX_NAME_CHARS} letters, digits, `-` and `_`");
        return Err(item.error(format!("a rule's `name` has {form}, as in \"no-zombies\"")));
    }
    let mut taken = reckon_spec::properties().iter().chain(earlier.iter().map(|it| &it.property));
    if name == QUESTION || taken.any(|it| it.name == name) {
        return Err(item.error(format!("the name `{name}` is taken")));
    }
    Ok(name)
}

fn event(item: Item) -> Result<Pattern> {
    item.blame(item.text()?.parse())
}

/// One event needs no list around it.
fn events(item: Item, most: usize) -> Result<Vec<Pattern>> {
    match if item.text().is_ok() { vec![item] } else { item.list(most)? } {
        none if none.is_empty() => Err(item.error(format!("`{}` must name an event", item.key))),
        items => items.into_iter().map(event).collect(),
    }
}
