//! The file that `--credentials` names, in either of Mesos's forms.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

/// Never empty.
#[derive(Clone)]
pub struct Credentials(Arc<[Credential]>);

#[derive(Debug, PartialEq, Deserialize)]
struct Credential {
    principal: Arc<str>,
    secret: String,
}

impl Credentials {
    pub fn read(path: &Path) -> Result<Self> {
        let path = path.strip_prefix("file://").map_or(path.into(), |it| Path::new("/").join(it));
        let read = || Self::parse(&std::fs::read_to_string(&path)?);
        read().with_context(|| format!("cannot read the credentials in {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "`credentials`, a list of `principal` and `secret`")]
        enum File {
            Many { credentials: Vec<Credential> },
            One(Credential),
        }
        let text = text.trim_start_matches('\u{feff}');
        let all = if text.trim_start().starts_with('{') {
            match serde_json::from_str(text)? {
                File::Many { credentials } => credentials,
                File::One(credential) => vec![credential],
            }
        } else {
            let lines = text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
            let read = |(line, number): (&str, u32)| match *Vec::from_iter(line.split_whitespace())
            {
                [name, secret] => Ok(Credential { principal: name.into(), secret: secret.into() }),
                _ => bail!("line {number} must have a principal and a secret"),
            };
            lines.map(read).collect::<Result<_>>()?
        };
        ensure!(!all.is_empty(), "there are none");
        for Credential { principal, secret } in &all {
            ensure!(
                !principal.is_empty() && !principal.contains(':'),
                "{principal:?} is no principal"
            );
            ensure!(!secret.is_empty(), "the secret of `{principal}` is empty");
        }
        Ok(Self(all.into()))
    }

    /// The Authorization header for the first entry, which is the one that a client presents.
    pub fn authorization(&self) -> String {
        let Credential { principal, secret } = &self.0[0];
        format!("Basic {}", BASE64_STANDARD.encode(format!("{principal}:{secret}")))
    }

    pub fn principal_of(&self, authorization: &str) -> Option<Arc<str>> {
        let (_, encoded) =
            authorization.split_once(' ').filter(|(it, _)| it.eq_ignore_ascii_case("basic"))?;
        let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
        let (principal, secret) = pair.split_once(':')?;
        let matches = |it: &&Credential| *it.principal == *principal && is_same(&it.secret, secret);
        Some(self.0.iter().find(matches)?.principal.clone())
    }
}

/// Takes as long wherever the two differ.
fn is_same(a: &str, b: &str) -> bool {
    let difference =
        a.bytes().zip(b.bytes()).fold(0, |all, (a, b)| std::hint::black_box(all | (a ^ b)));
    difference == 0 && a.len() == b.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_reads_alike() {
        let clean = Credentials::parse("ann pw\n").unwrap();
        for text in [
            "\u{feff}\r\n  ann \t pw \r\n\r\n",
            "\u{feff} {\"credentials\": [{\"principal\": \"ann\", \"secret\": \"pw\"}]}\r\n",
            r#"{"principal": "ann", "secret": "pw"}"#,
        ] {
            assert_eq!(Credentials::parse(text).unwrap().0, clean.0);
        }
        assert_eq!(clean.principal_of(&clean.authorization()).as_deref(), Some("ann"));
        for wrong in ["ann p", "ann pw2", "bob pw"] {
            assert_eq!(
                clean.principal_of(&Credentials::parse(wrong).unwrap().authorization()),
                None
            );
        }
    }

    #[test]
    fn a_bad_line_is_named_without_its_secret() {
        let error = Credentials::parse("ann pw\nbob x y").err().unwrap();
        assert_eq!(error.to_string(), "line 2 must have a principal and a secret");
        assert!(Credentials::parse(" \n").is_err());
    }
}
