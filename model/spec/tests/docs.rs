//! The tables of `docs/properties.md` follow from the declarations. `UPDATE_EXPECT=1` renews them.

use std::fs;
use std::path::Path;

use reckon_spec::{Kind, Property, properties};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// From the declaration's doc comment, whose last paragraph may begin with "Exempt:".
fn row(property: &Property) -> String {
    let file = format!("src/properties/{}.rs", property.name.replace('-', "_"));
    let source = fs::read_to_string(Path::new(ROOT).join(&file)).expect(&file);
    let (above, _) = source.split_once("pub const PROPERTY").expect(&file);
    let comment = Vec::from_iter(above.lines().filter_map(|it| it.strip_prefix("///"))).concat();
    let (says, exempt) = comment.split_once(" Exempt: ").unwrap_or((&comment, "nothing."));
    let (name, summary, (initial, rest)) = (property.name, property.summary, exempt.split_at(1));
    let initial = initial.to_uppercase();
    format!("| [`{name}`](../model/spec/{file}) | {summary}.{says} | {initial}{rest} |\n")
}

#[test]
fn the_tables_are_those_of_the_declarations() {
    let path = Path::new(ROOT).join("../../docs/properties.md");
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = page[..page.find("## Always").unwrap()].to_owned();
    for (kind, title) in [
        (Kind::Always, "Always"),
        (Kind::AtQuiescence, "At quiescence"),
        (Kind::Eventually, "Eventually"),
    ] {
        let rows: String = properties().iter().filter(|it| it.kind == kind).map(row).collect();
        expected += &format!("## {title}\n\n| Property | Says | Exempt |\n|---|---|---|\n{rows}\n");
    }
    expected += &page[page.find("## Witnesses").unwrap()..];
    expect_test::expect_file![path].assert_eq(&expected);
}

/// A file that the index lacks is never compiled, and would look proved.
#[test]
fn each_file_is_in_the_index_and_each_name_is_there_once() {
    let named = |name: &str| properties().iter().filter(|it| it.name == name).count();
    for entry in Path::new(ROOT).join("src/properties").read_dir().unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().replace('_', "-");
        assert_eq!(named(&name), 1, "{name}");
    }
    assert!(properties().iter().all(|it| named(it.name) == 1));
}
