//! The keys of a scenario file, and their limits. `docs/scenarios.md` describes them.

use std::collections::{BTreeMap, BTreeSet};

use reckon_protocol::all_outcomes;
use reckon_protocol::allocator::{Capabilities, Weight};
use reckon_protocol::flaws::Config;
use reckon_protocol::outbox::Outcome;
use reckon_protocol::quota::Quota;
use reckon_protocol::resources::{
    Amount, DiskSource, Limits, Quantities, Resources, validate_configured,
};
use reckon_protocol::role::Role;
use reckon_spec::Kind;
use reckon_spec::rules::Rule;

use super::document::{self, Item, Result, ScenarioError, Table};
use super::{AgentSpec, Bounds, Finds, FrameworkSpec, RoleSpec, Scenario, breadth, rules};
use crate::{Budget, Budgets, provider_id};

pub const MAX_FILE_BYTES: usize = 64 * 1024;
const MAX_LINE_CHARS: usize = 200;
const MAX_AGENTS: usize = 64;
const MAX_FRAMEWORKS: usize = 32;
const MAX_RESOURCES: usize = 16;
const MAX_ESTIMATES: usize = 16;
const MAX_PROVIDERS: usize = 8;
const MAX_ROLES: usize = 32;
const MAX_FRAMEWORK_ROLES: usize = 6;
const MAX_BUDGET: usize = 1000;
const MAX_OFFERS: usize = 8;
const MAX_REQUESTS: usize = 4;
/// Of `[[finds]]`, and of each list of names.
const MAX_NAMES: usize = 256;

const KEYS: &str = "version title unit allocator min-allocatable deep liveness witnesses agents \
                    frameworks operator roles faults bounds finds never leads-to";

impl Scenario {
    /// `name` is the file's, without its folder and its ending.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("a scenario file may have at most {MAX_FILE_BYTES} bytes");
            return Err(ScenarioError::at(bytes, 0, message));
        }
        let text = str::from_utf8(bytes).map_err(|error| {
            ScenarioError::at(bytes, error.valid_up_to(), "this is not text in UTF-8")
        })?;
        document::read(text.trim_start_matches('\u{feff}'), |root| Self::read(name, root))
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        Self::from_bytes(name, text.as_bytes())
    }

    fn read(name: &str, root: Item) -> Result<Self> {
        // First, since a newer file may well have keys that are unknown here.
        root.entries()?.into_iter().filter(|item| item.key == "version").try_for_each(version)?;
        let file = root.table(&Vec::from_iter(KEYS.split(' ')))?;
        let agents = counted(&file, "agents", MAX_AGENTS, agent)?;
        if agents.is_empty() {
            return Err(root.error("there is no agent; add an `[[agents]]` table with `resources`"));
        }
        let title = file.optional("title", line)?.filter(|title| !title.is_empty());
        let mode = file.optional("allocator", |it| it.name("allocator", &["actor", "inline"]))?;
        let frameworks = counted(&file, "frameworks", MAX_FRAMEWORKS, framework)?;
        let rules = rules::read(&file, agents.len(), frameworks.len())?;
        let scenario = Self {
            name: name.to_owned(),
            title: title.unwrap_or(name).to_owned(),
            unit: file.or_default("unit", unit)?,
            inline_allocator: mode == Some("inline"),
            min_allocatable: file
                .each("min-allocatable", MAX_RESOURCES, |it| it.blame(it.text()?.parse()))?,
            agents,
            frameworks,
            operator: file.or_default("operator", |item| {
                item.table(&["may"])?.or_default("may", |may| budgets(may, &Budget::of_operator()))
            })?,
            roles: file.or_default("roles", roles)?,
            faults: file.or_default("faults", |item| budgets(item, &Budget::of_faults()))?,
            bounds: file.or_default("bounds", bounds)?,
            finds: file.each("finds", MAX_NAMES, |item| finds(item, &rules))?,
            deep: file.or_default("deep", Item::flag)?,
            liveness: file.or_default("liveness", Item::flag)?,
            witnesses: file.each("witnesses", MAX_NAMES, |item| property(item, true, &[]))?,
            rules,
        };
        let blame = |key, cause| file.get(key).unwrap_or(root).error(cause);
        breadth::of_cycles(&scenario).map_err(|cause| blame("agents", cause))?;
        breadth::of_accepts(&scenario).map_err(|cause| blame("bounds", cause))?;
        Ok(scenario)
    }
}

fn version(item: Item) -> Result<()> {
    let known = item.count(1..=1).map(drop);
    known.map_err(|_| item.error("`version` must be 1; a higher one needs a newer reckon"))
}

fn line(item: Item<'_>) -> Result<&str> {
    let line = item.text()?;
    if line.chars().count() > MAX_LINE_CHARS || line.contains(char::is_control) {
        let limit = format!("at most {MAX_LINE_CHARS} characters");
        return Err(item.error(format!("`{}` must be one line of {limit}", item.key)));
    }
    Ok(line)
}

fn unit(item: Item) -> Result<Quantities> {
    // Unlike quantities, limits keep a zero.
    let sizes: Limits = item.blame(item.text()?.parse())?;
    if let Some((name, _)) = sizes.iter().find(|(_, size)| size.is_zero()) {
        return Err(item.error(format!("the `unit` of {name} must be above zero")));
    }
    Ok(sizes.iter().filter(|&(_, size)| size != Amount::ONE).collect())
}

/// Reads a list of tables, and repeats each as often as its `count` says.
fn counted<T: Clone>(
    file: &Table,
    key: &str,
    most: usize,
    read: fn(Item<'_>) -> Result<(Table<'_>, T)>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for item in file.each(key, most, Ok)? {
        let (table, spec) = read(item)?;
        let count = table.optional("count", |count| count.count(1..=most))?;
        all.extend(std::iter::repeat_n(spec, count.unwrap_or(1)));
        if all.len() > most {
            return Err(item.error(format!("a scenario may have at most {most} {key}")));
        }
    }
    Ok(all)
}

fn agent(item: Item<'_>) -> Result<(Table<'_>, AgentSpec)> {
    let table = item.table(&["count", "resources", "estimates", "providers"])?;
    let own = table.optional("resources", resources)?;
    let disks = table.each("providers", MAX_PROVIDERS, raw_disk)?;
    let providers = (1..).zip(disks).map(|(number, disk)| disk.with_provider(&provider_id(number)));
    let providers: Vec<_> = providers.collect();
    let estimate = |item| resources(item).map(Resources::into_revocable);
    let estimates = table.each("estimates", MAX_ESTIMATES, estimate)?;
    if own.is_none() && estimates.is_empty() && providers.is_empty() {
        return Err(item.error("an agent needs `resources`, as in `resources = \"cpus:1\"`"));
    }
    Ok((table, AgentSpec { resources: own.unwrap_or_default(), estimates, providers }))
}

fn resources(item: Item) -> Result<Resources> {
    let resources: Resources = item.blame(item.text()?.parse())?;
    item.blame(validate_configured(&resources))?;
    if resources.iter().len() > MAX_RESOURCES {
        return Err(item.error(format!("`{}` may name at most {MAX_RESOURCES} kinds", item.key)));
    }
    Ok(resources)
}

fn raw_disk(item: Item) -> Result<Resources> {
    let disks = resources(item)?;
    if disks.is_empty() || disks.iter().any(|it| it.name() != "disk" || it.amount().is_none()) {
        return Err(item.error("each of `providers` must be a size of disk, as in \"disk:1\""));
    }
    item.blame(disks.map(|disk| disk.with_source(DiskSource::raw("standard"))))
}

fn framework(item: Item<'_>) -> Result<(Table<'_>, FrameworkSpec)> {
    let table = item.table(&["count", "roles", "capabilities", "principal", "may"])?;
    let role = |item: Item| item.blame(item.text()?.parse::<Role>());
    let mut roles = BTreeSet::from_iter(table.each("roles", MAX_FRAMEWORK_ROLES, role)?);
    match table.get("roles") {
        Some(list) if roles.is_empty() => return Err(list.error("`roles` must name a role")),
        Some(_) => {}
        None => drop(roles.insert(Role::any())),
    }
    let named = table
        .each("capabilities", MAX_NAMES, |it| it.name("capability", &["shared", "revocable"]))?;
    let capabilities = Capabilities {
        shared: named.contains(&"shared"),
        revocable: named.contains(&"revocable"),
        refinement: true,
        gpus: false,
    };
    let may = table.or_default("may", |may| budgets(may, &Budget::of_frameworks()))?;
    let principal = table.optional("principal", line)?.map(Into::into);
    Ok((table, FrameworkSpec { roles, capabilities, principal, may }))
}

fn budgets(item: Item, budgets: &[Budget]) -> Result<Budgets> {
    let table = item.table(&budgets.iter().map(|budget| budget.name()).collect::<Vec<_>>())?;
    let times = |budget: Budget| table.or_default(budget.name(), |item| item.count(0..=MAX_BUDGET));
    budgets.iter().map(|&budget| Ok((budget, times(budget)? as u32))).collect()
}

fn roles(item: Item) -> Result<BTreeMap<Role, RoleSpec>> {
    let entries = item.entries()?;
    if let Some(extra) = entries.get(MAX_ROLES) {
        return Err(extra.error(format!("`roles` may describe at most {MAX_ROLES} roles")));
    }
    entries.into_iter().map(role).collect()
}

fn role(item: Item) -> Result<(Role, RoleSpec)> {
    let role: Role = item.key.parse().map_err(|error| item.error(error))?;
    let table = item.table(&["weight", "guarantee", "limit"])?;
    let quota = Quota {
        guarantees: table.or_default("guarantee", |it| it.blame(it.text()?.parse()))?,
        limits: table.or_default("limit", |it| it.blame(it.text()?.parse()))?,
    };
    if !quota.is_default() {
        quota.validate(&role).map_err(|error| item.error(error))?;
    }
    let weight = table.optional("weight", weight)?.filter(|weight| weight.0 != 1000);
    Ok((role, RoleSpec { weight, quota }))
}

fn weight(item: Item) -> Result<Weight> {
    match item.number()? {
        weight @ 0.001..=1e6 => Ok(Weight((weight * 1000.0).round() as u64)),
        _ => Err(item.error("`weight` must be from 0.001 to 1000000")),
    }
}

fn bounds(item: Item) -> Result<Bounds> {
    let table = item.table(&["offers", "requests", "faults"])?;
    let offers = table.optional("offers", |item| item.count(1..=MAX_OFFERS))?;
    let requests = table.optional("requests", |item| item.count(1..=MAX_REQUESTS))?;
    let usual = Bounds::default();
    Ok(Bounds {
        offers: offers.unwrap_or(usual.offers),
        requests: requests.unwrap_or(usual.requests),
        faults: table.optional("faults", |item| item.count(1..=MAX_BUDGET))?,
    })
}

fn finds(item: Item, rules: &[Rule]) -> Result<Finds> {
    let table = item.table(&["flaws", "protocol", "breaks", "hides"])?;
    let mut config = table.or_default("protocol", |item| {
        Config::for_protocol(item.text()?).map_err(|error| item.error(error))
    })?;
    let flaws = table.each("flaws", MAX_NAMES, |item| {
        config = config.with_names([item.text()?]).map_err(|error| item.error(error))?;
        Ok(item.text()?.to_owned())
    })?;
    let breaks = table.each("breaks", MAX_NAMES, |item| property(item, false, rules))?;
    let hides = table.each("hides", MAX_NAMES, |item| property(item, false, rules))?;
    if config == Config::default() || breaks.is_empty() {
        return Err(item.error("`[[finds]]` needs `flaws` and the properties that it `breaks`"));
    }
    let protocol = table.optional("protocol", Item::text)?.map(str::to_owned);
    Ok(Finds { flaws, protocol, config, breaks, hides })
}

fn property(item: Item, is_witness: bool, rules: &[Rule]) -> Result<String> {
    let of_kind = reckon_spec::properties().iter().chain(rules.iter().map(|it| &it.property));
    let of_kind = of_kind.filter(|property| (property.kind == Kind::Sometimes) == is_witness);
    let outcomes =
        Vec::from_iter(all_outcomes().iter().filter(|_| is_witness).map(Outcome::to_string));
    let names = of_kind.map(|property| property.name);
    let names: Vec<&str> =
        outcomes.iter().map(String::as_str).chain(names.map(|name| name as &str)).collect();
    Ok(item.name(if is_witness { "witness" } else { "property" }, &names)?.to_owned())
}
