//! Where scenarios and proofs come from: a checkout, a given folder, or the executable itself.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use reckon_cluster::MAX_FILE_BYTES;
use reckon_protocol::names::UnknownName;

use crate::cli::Options;
use crate::families::{Draft, FAMILIES, Family};
use crate::source::Source;
use crate::status::{Error, Result};
use crate::stored::{self, Entry, Examples, FamilyRecord, Proof, Stamp};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static PROOFS: Dir = include_dir!("$CARGO_MANIFEST_DIR/proofs");

pub type Proofs = BTreeMap<String, Proof>;

pub struct Bundle {
    /// It holds `scenarios/` and `proofs/`. Without one, the embedded files stand in.
    folder: Option<PathBuf>,
    /// Whether `--suite` named the folder.
    is_named: bool,
}

/// A file of a bundle.
struct Item {
    name: String,
    path: PathBuf,
    embedded: Option<&'static [u8]>,
}

impl Bundle {
    pub fn locate(options: &Options) -> Self {
        let folder = options.suite.clone().or_else(checkout);
        Self { folder, is_named: options.suite.is_some() }
    }

    pub fn embedded() -> Self {
        Self { folder: None, is_named: false }
    }

    pub fn proofs_folder(&self) -> Result<PathBuf> {
        let absent = "proofs are recorded in a checkout of reckon, or with --suite DIR";
        Ok(self.folder.as_ref().ok_or(Error::new(absent))?.join("proofs"))
    }

    /// The files by name, and then each family's members.
    pub fn scenarios(&self) -> Result<Vec<Arc<Source>>> {
        let items = self.scenario_items()?;
        let mut sources = items.iter().map(|item| self.source(item)).collect::<Result<Vec<_>>>()?;
        for family in self.families() {
            let record = self.family_record(family).unwrap_or_default();
            for draft in members(family, &items) {
                sources.push(self.member(family, &draft, &record)?);
            }
        }
        Ok(sources)
    }

    /// The bundled scenario of this name.
    pub fn named(&self, name: &str) -> Result<Arc<Source>> {
        let items = self.scenario_items()?;
        let is_meant = |known: &str| known.eq_ignore_ascii_case(name.trim());
        if let Some(item) = items.iter().find(|item| is_meant(&item.name)) {
            return self.source(item);
        }
        let mut known = Vec::from_iter(items.iter().map(|item| item.name.clone()));
        for family in self.families() {
            for draft in members(family, &items) {
                if is_meant(&draft.name) {
                    let record = self.family_record(family).unwrap_or_default();
                    return self.member(family, &draft, &record);
                }
                known.push(draft.name);
            }
        }
        Err(Error::new(UnknownName::among("scenario", name, known)))
    }

    /// A user's own suite has only those of which it has a record.
    pub fn families(&self) -> impl Iterator<Item = &'static Family> {
        let folder = self.folder.as_ref().filter(|_| self.is_named).map(|it| it.join("proofs"));
        FAMILIES.iter().filter(move |family| {
            folder.as_ref().is_none_or(|folder| folder.join(family.file()).exists())
        })
    }

    pub fn family_record(&self, family: &Family) -> Result<FamilyRecord> {
        let items = self.proof_items("family")?;
        let item = items.iter().find(|item| item.name == family.name);
        let read = |item: &Item| FamilyRecord::parse(&item.bytes(stored::MAX_BYTES)?, &item.path);
        item.map(read).transpose().map(Option::unwrap_or_default)
    }

    /// A bundled scenario, or a file.
    pub fn find(&self, argument: &str) -> Result<Arc<Source>> {
        let path = Path::new(argument);
        if !argument.contains(['/', '\\']) && !argument.ends_with(".toml") {
            match self.named(argument) {
                Err(_) if path.is_file() => {}
                found => return found,
            }
        }
        let bytes = stored::read_up_to(path, MAX_FILE_BYTES)?;
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Source::parse(&name, &bytes, path, vec![argument.to_owned()]).map(Arc::new)
    }

    pub fn proofs(&self) -> Result<Proofs> {
        self.each_proof()?.into_iter().map(|(name, proof)| Ok((name, proof?))).collect()
    }

    pub fn stamp(&self) -> Result<Option<Stamp>> {
        let items = self.proof_items("stamp")?;
        let stamp = items.iter().find(|item| item.path.ends_with(Stamp::FILE));
        stamp.map(|item| Stamp::parse(&item.bytes(stored::MAX_BYTES)?, &item.path)).transpose()
    }

    pub fn examples(&self) -> Result<Examples> {
        let items = self.proof_items("runs")?;
        let item = items.iter().find(|item| item.path.ends_with(Examples::FILE));
        let read = |item: &Item| Examples::parse(&item.bytes(stored::MAX_BYTES)?, &item.path);
        item.map(read).transpose().map(Option::unwrap_or_default)
    }

    /// For uses to which a damaged record is as good as none.
    pub fn readable_proofs(&self) -> Proofs {
        let proofs = self.each_proof().unwrap_or_default().into_iter();
        proofs.filter_map(|(name, proof)| Some((name, proof.ok()?))).collect()
    }

    fn each_proof(&self) -> Result<Vec<(String, Result<Proof>)>> {
        let mut proofs = Vec::new();
        for family in self.families() {
            match self.family_record(family) {
                Ok(record) => proofs.extend(record.entries().filter_map(|entry| match entry {
                    (name, Entry::Proved(proof)) => Some((name, Ok(proof))),
                    (_, Entry::Unfinished { .. }) => None,
                })),
                Err(error) => proofs.push((family.file(), Err(error))),
            }
        }
        let read =
            |item: &Item| Proof::parse(&item.name, &item.bytes(stored::MAX_BYTES)?, &item.path);
        proofs.extend(self.proof_items("json")?.iter().map(|item| (item.name.clone(), read(item))));
        Ok(proofs)
    }

    fn proof_items(&self, ending: &str) -> Result<Vec<Item>> {
        if self.folder.as_ref().is_some_and(|folder| !folder.join("proofs").exists()) {
            return Ok(Vec::new());
        }
        self.items("proofs", ending, &PROOFS)
    }

    fn source(&self, item: &Item) -> Result<Arc<Source>> {
        let arguments = self.arguments(&item.name);
        Source::parse(&item.name, &item.bytes(MAX_FILE_BYTES)?, &item.path, arguments).map(Arc::new)
    }

    fn member(
        &self,
        family: &'static Family,
        draft: &Draft,
        record: &FamilyRecord,
    ) -> Result<Arc<Source>> {
        Source::of_member(family, draft, record, self.arguments(&draft.name)).map(Arc::new)
    }

    fn arguments(&self, name: &str) -> Vec<String> {
        let mut arguments = vec![name.to_owned()];
        if let Some(folder) = self.folder.as_ref().filter(|_| self.is_named) {
            arguments.extend(["--suite".to_owned(), folder.display().to_string()]);
        }
        arguments
    }

    fn scenario_items(&self) -> Result<Vec<Item>> {
        let items = self.items("scenarios", "toml", &SCENARIOS)?;
        match &self.folder {
            Some(folder) if items.is_empty() => {
                Err(Error::in_file(&folder.join("scenarios"), "there is no *.toml file here"))
            }
            _ => Ok(items),
        }
    }

    fn items(&self, kind: &str, ending: &str, embedded: &'static Dir) -> Result<Vec<Item>> {
        let item = |path: PathBuf, embedded| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Item { name, path, embedded }
        };
        let mut items: Vec<_> = if let Some(folder) = self.folder.as_ref().map(|it| it.join(kind)) {
            let listed = fs::read_dir(&folder)
                .and_then(|entries| entries.map(|it| Ok(item(it?.path(), None))).collect());
            listed.map_err(|error| Error::in_file(&folder, error))?
        } else {
            let files = embedded.files();
            files.map(|it| item(Path::new(kind).join(it.path()), Some(it.contents()))).collect()
        };
        items
            .retain(|it| it.path.extension() == Some(ending.as_ref()) && !it.name.starts_with('.'));
        items.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(items)
    }
}

impl Item {
    fn bytes(&self, most: usize) -> Result<Vec<u8>> {
        self.embedded.map_or_else(|| stored::read_up_to(&self.path, most), |it| Ok(it.to_vec()))
    }
}

/// A file of the same name takes a member's place.
fn members(family: &Family, files: &[Item]) -> Vec<Draft> {
    let has_file = |name: &str| files.binary_search_by(|file| file.name.as_str().cmp(name)).is_ok();
    let mut members = family.members();
    members.retain(|draft| !has_file(&draft.name));
    members
}

/// This package's folder, if the working directory is inside a checkout.
fn checkout() -> Option<PathBuf> {
    let name = concat!("name = \"", env!("CARGO_PKG_NAME"), "\"");
    let is_ours = |folder: &PathBuf| {
        fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.contains(name))
    };
    let here = std::env::current_dir().ok()?;
    let found = here.ancestors().map(|folder| folder.join("checks")).find(is_ours)?;
    Some(found.strip_prefix(&here).unwrap_or(&found).to_owned())
}
