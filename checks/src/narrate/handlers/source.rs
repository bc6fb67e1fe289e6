//! Finds an input's handler by reading the source that this executable was built from. So a search
//! pays nothing for it, and a handler that is added, renamed or moved needs no entry anywhere.

use itertools::Itertools;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The methods of one type.
pub struct Methods(Vec<Method>);

pub struct Method {
    pub name: String,
    pub file: String,
    /// The outcomes that its own body names.
    outcomes: Vec<String>,
    /// If it matches on one of its parameters.
    arms: Vec<Arm>,
}

struct Arm {
    /// For each alternative of the pattern, its variants from the outside in.
    patterns: Vec<Vec<String>>,
    /// The methods that it calls on `self`, those that are given `out` first.
    calls: Vec<String>,
    has_outcome: bool,
}

impl Methods {
    /// `files` are paths with their texts.
    pub fn of<'a>(name: &str, files: impl Iterator<Item = (String, &'a str)>) -> Self {
        let mut methods = Vec::new();
        for (file, text) in files.filter(|(_, text)| text.contains(&format!("impl {name}"))) {
            let items = Vec::from_iter(text.parse::<TokenStream>().unwrap_or_default());
            for rest in after_each("impl", &items).filter(|rest| is(rest.first(), name)) {
                let block = rest.iter().find_map(|it| inside(it, Delimiter::Brace));
                let block = block.unwrap_or_default();
                methods.extend(after_each("fn", &block).filter_map(|it| Method::read(it, &file)));
            }
        }
        Self(methods)
    }

    pub fn named(&self, name: &str) -> Option<&Method> {
        self.0.iter().find(|method| method.name == name)
    }

    /// Follows the input from `step` through each method that only hands it on. `input` is as
    /// `Debug` prints it, and `outcomes` are the variants that the step has noted.
    pub fn handler(&self, input: &str, outcomes: &[&str]) -> Option<&Method> {
        let words = Vec::from_iter(input.split(|it: char| !it.is_alphanumeric()));
        let took = |method: &&Method| method.outcomes.iter().any(|it| outcomes.contains(&&**it));
        let callee = |method: &&Method| {
            let arm = method.arm_for(&words).filter(|arm| !arm.has_outcome && !took(method))?;
            let mut callees = arm.calls.iter().filter_map(|name| self.named(name));
            callees.clone().find(took).or_else(|| callees.next())
        };
        std::iter::successors(self.named("step"), callee).take(self.0.len()).last()
    }
}

impl Method {
    /// From the tokens that follow `fn`.
    fn read(tokens: &[TokenTree], file: &str) -> Option<Self> {
        let parameters = tokens.iter().find_map(|it| inside(it, Delimiter::Parenthesis))?;
        let body = tokens.iter().find_map(|it| inside(it, Delimiter::Brace))?;
        let arms = after_each("match", &body).find_map(|rest| {
            let subject = rest.first()?.to_string();
            parameters.iter().find(|it| is(Some(it), &subject))?;
            inside(rest.get(1)?, Delimiter::Brace)
        });
        Some(Self {
            name: tokens.first()?.to_string(),
            file: file.to_owned(),
            outcomes: variants(&body).filter(|it| it.0 == "Outcome").map(|it| it.1).collect(),
            arms: Arm::read_all(&arms.unwrap_or_default()),
        })
    }

    /// A value prints its outer variants first, so the arm whose variant comes first is the one.
    fn arm_for(&self, words: &[&str]) -> Option<&Arm> {
        let place = |pattern: &Vec<String>| {
            let mut rest = words.iter();
            pattern.iter().all(|variant| rest.contains(&&**variant)).then_some(())?;
            let first = pattern.first().and_then(|first| words.iter().position(|it| it == first));
            Some(first.unwrap_or(usize::MAX))
        };
        let places = |arm: &Arm| arm.patterns.iter().filter_map(place).min();
        let fitting = self.arms.iter().filter_map(|arm| Some((places(arm)?, arm)));
        fitting.min_by_key(|(place, _)| *place).map(|(_, arm)| arm)
    }
}

impl Arm {
    fn read_all(mut tokens: &[TokenTree]) -> Vec<Self> {
        let is_arrow = |pair: &[TokenTree]| is(pair.first(), "=") && is(pair.last(), ">");
        let mut arms = Vec::new();
        while let Some(arrow) = tokens.windows(2).position(is_arrow) {
            let rest = &tokens[arrow + 2..];
            let end = match rest.first().and_then(|it| inside(it, Delimiter::Brace)) {
                Some(_) => 1,
                None => rest.iter().position(|it| is(Some(it), ",")).unwrap_or(rest.len()),
            };
            arms.push(Self::read(&tokens[..arrow], &rest[..end]));
            tokens = &rest[end..];
        }
        arms
    }

    fn read(head: &[TokenTree], body: &[TokenTree]) -> Self {
        let pattern = head.split(|it| is(Some(it), "if")).next().unwrap_or_default();
        let alternatives = pattern.split(|it| is(Some(it), "|"));
        let tokens = flattened(body);
        let calls = after_each("self", &tokens).filter_map(|rest| {
            let [_dot, name, arguments, ..] = rest else { return None };
            let arguments = inside(arguments, Delimiter::Parenthesis)?;
            Some((!arguments.iter().any(|it| is(Some(it), "out")), name.to_string()))
        });
        Self {
            patterns: alternatives.map(|it| variants(it).map(|it| it.1).collect()).collect(),
            calls: calls.sorted_by_key(|it| it.0).map(|it| it.1).collect(),
            has_outcome: variants(body).any(|it| it.0 == "Outcome"),
        }
    }
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    match token {
        Some(TokenTree::Ident(word)) => word == text,
        Some(TokenTree::Punct(mark)) => text.chars().eq([mark.as_char()]),
        Some(TokenTree::Group(_) | TokenTree::Literal(_)) | None => false,
    }
}

fn inside(token: &TokenTree, delimiter: Delimiter) -> Option<Vec<TokenTree>> {
    let TokenTree::Group(group) = token else { return None };
    (group.delimiter() == delimiter).then(|| group.stream().into_iter().collect())
}

fn after_each<'a>(word: &str, tokens: &'a [TokenTree]) -> impl Iterator<Item = &'a [TokenTree]> {
    tokens.iter().positions(move |it| is(Some(it), word)).map(|at| &tokens[at + 1..])
}

/// Each token, and after a group all that is in it.
fn flattened(tokens: &[TokenTree]) -> Vec<TokenTree> {
    let mut all = Vec::new();
    for token in tokens {
        all.push(token.clone());
        if let TokenTree::Group(group) = token {
            all.extend(flattened(&Vec::from_iter(group.stream())));
        }
    }
    all
}

/// Each `Type::Variant`.
fn variants(tokens: &[TokenTree]) -> impl Iterator<Item = (String, String)> + use<> {
    let path = |tokens: &[TokenTree]| {
        let [TokenTree::Ident(owner), colon, _, TokenTree::Ident(variant)] = tokens else {
            return None;
        };
        let variant = is(Some(colon), ":").then(|| variant.to_string())?;
        variant.starts_with(char::is_uppercase).then(|| (owner.to_string(), variant))
    };
    Vec::from_iter(flattened(tokens).windows(4).filter_map(path)).into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    const DISPATCH: &str = "impl Clerk {
        fn step(&mut self, input: Input, out: &mut Out) { match input {
            Input::Tick => out.note(Outcome::Ticked),
            Input::Letter { letter, .. } => { self.on_letter(letter, out)?; }
        } }
        fn on_letter(&mut self, letter: Letter, out: &mut Out) {
            if self.is_shut() { return out.note(Outcome::Discarded) }
            match letter {
                // Letter::Bill => self.file(out),
                Letter::Ad | Letter::Bill(_) => match self.purse() {
                    Some(_) => self.pay(out),
                    None => self.borrow(out),
                },
                Letter::Reply(Letter::Ad) => self.file(out),
            }
        }
    }";
    const HANDLERS: &str = "impl Purse { fn pay(&self) {} }
    impl Clerk {
        fn purse(&self) {}
        fn pay(&self, out: &mut Out) {}
        fn borrow(&self, out: &mut Out) { out.note(Outcome::Borrowed) }
        fn file(&self, out: &mut Out) {}
    }";

    #[test]
    fn an_input_is_followed_to_wherever_its_handler_is() {
        let files = [("clerk.rs".to_owned(), DISPATCH), ("moved.rs".to_owned(), HANDLERS)];
        let methods = Methods::of("Clerk", files.into_iter());
        for (input, outcomes, name, file) in [
            ("Tick", &[][..], "step", "clerk.rs"),
            ("Letter { letter: Bill(3) }", &[], "pay", "moved.rs"),
            ("Letter { letter: Bill(3) }", &["Borrowed"], "borrow", "moved.rs"),
            ("Letter { letter: Bill(3) }", &["Discarded"], "on_letter", "clerk.rs"),
            ("Letter { letter: Reply(Ad) }", &[], "file", "moved.rs"),
        ] {
            let handler = methods.handler(input, outcomes).unwrap();
            assert_eq!((&*handler.name, &*handler.file), (name, file), "{input}");
        }
    }
}
