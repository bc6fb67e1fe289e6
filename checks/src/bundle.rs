//! Where scenarios and proofs come from: a checkout, a given folder, or the executable itself.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use include_dir::{Dir, include_dir};
use reckon_cluster::{MAX_FILE_BYTES, Scenario};
use reckon_protocol::names::UnknownName;

use crate::cli::Options;
use crate::status::{Error, Result};
use crate::stored::{self, Proof, Stamp};

static SCENARIOS: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
static PROOFS: Dir = include_dir!("$CARGO_MANIFEST_DIR/proofs");

/// A scenario with its text.
#[derive(Debug)]
pub struct Source {
    pub scenario: Scenario,
    pub text: String,
    /// The arguments that name it on a command line.
    pub arguments: Vec<String>,
}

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

impl Source {
    pub fn parse(name: &str, bytes: &[u8], path: &Path, arguments: Vec<String>) -> Result<Self> {
        let scenario = Scenario::from_bytes(name, bytes).map_err(|it| Error::in_file(path, it))?;
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(Self { scenario, text, arguments })
    }
}

impl Bundle {
    pub fn locate(options: &Options) -> Self {
        let folder = options.suite.clone().or_else(checkout);
        Self { folder, is_named: options.suite.is_some() }
    }

    pub fn proofs_folder(&self) -> Result<PathBuf> {
        let absent = "proofs are recorded in a checkout of reckon, or with --suite DIR";
        Ok(self.folder.as_ref().ok_or(Error::new(absent))?.join("proofs"))
    }

    /// Every scenario, by name.
    pub fn scenarios(&self) -> Result<Vec<Arc<Source>>> {
        self.scenario_items()?.iter().map(|item| self.source(item)).collect()
    }

    /// The bundled scenario of this name.
    pub fn named(&self, name: &str) -> Result<Arc<Source>> {
        let items = self.scenario_items()?;
        let unknown = || UnknownName::among("scenario", name, items.iter().map(|item| &*item.name));
        let found = items.iter().find(|item| item.name.eq_ignore_ascii_case(name.trim()));
        self.source(found.ok_or_else(|| Error::new(unknown()))?)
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

    /// For uses to which a damaged record is as good as none.
    pub fn readable_proofs(&self) -> Proofs {
        let proofs = self.each_proof().unwrap_or_default().into_iter();
        proofs.filter_map(|(name, proof)| Some((name, proof.ok()?))).collect()
    }

    pub fn each_proof(&self) -> Result<Vec<(String, Result<Proof>)>> {
        let read =
            |item: &Item| Proof::parse(&item.name, &item.bytes(stored::MAX_BYTES)?, &item.path);
        Ok(self.proof_items("json")?.iter().map(|item| (item.name.clone(), read(item))).collect())
    }

    fn proof_items(&self, ending: &str) -> Result<Vec<Item>> {
        if self.folder.as_ref().is_some_and(|folder| !folder.join("proofs").exists()) {
            return Ok(Vec::new());
        }
        self.items("proofs", ending, &PROOFS)
    }

    fn source(&self, item: &Item) -> Result<Arc<Source>> {
        let mut arguments = vec![item.name.clone()];
        if let Some(folder) = self.folder.as_ref().filter(|_| self.is_named) {
            arguments.extend(["--suite".to_owned(), folder.display().to_string()]);
        }
        Source::parse(&item.name, &item.bytes(MAX_FILE_BYTES)?, &item.path, arguments).map(Arc::new)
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
