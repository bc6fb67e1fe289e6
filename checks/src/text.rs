//! Small pieces of wording, and the escapes that keep a user's text mere text.

use std::fmt::Display;

use itertools::Itertools;
use textwrap::WordSplitter;
use thousands::Separable;

/// This release, and a number that changes with any edit of the protocol.
pub fn made_by() -> String {
    format!("reckon {}, protocol {}", env!("CARGO_PKG_VERSION"), reckon_protocol::source_digest())
}

/// `1234567` as `1,234,567`.
pub fn grouped(number: u64) -> String {
    number.separate_with_commas()
}

/// `1 step`, `1,200 steps`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub fn some_of(items: &[impl Display], most: usize) -> String {
    match items.len().checked_sub(most) {
        None | Some(0 | 1) => listed(items),
        Some(more) => format!("{} and {more} more", listed(&items[..most])),
    }
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().join(separator)
}

pub fn listed(items: impl IntoIterator<Item = impl Display>) -> String {
    joined(items, ", ")
}

/// At most `most` characters, the last of them an ellipsis if any were cut.
pub fn shortened(text: &str, most: usize) -> String {
    if text.chars().count() <= most {
        return text.to_owned();
    }
    text.chars().take(most - 1).chain(['…']).collect()
}

/// Without the control characters that would steer a terminal or spoil an XML file.
pub fn printable(text: &str) -> String {
    let spoils = |c: char| c.is_control() && c != '\n' || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if spoils(c) { '\u{fffd}' } else { c }).collect()
}

/// For the text and the quoted attributes of HTML, SVG and XML.
pub fn escaped(text: impl Display) -> String {
    quick_xml::escape::escape(printable(&text.to_string())).into_owned()
}

/// As one word of a POSIX shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:+=,@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Rows as lines, with each column as wide as its widest cell. `right` names columns of numbers.
pub fn columns(rows: &[Vec<String>], right: &[usize]) -> Vec<String> {
    let width_of = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width_of).collect();
    let cell = |(column, cell): (usize, &String)| match widths[column] {
        width if right.contains(&column) => format!("{cell:>width$}"),
        width => format!("{cell:<width$}"),
    };
    let line = |row: &Vec<String>| joined(row.iter().enumerate().map(cell), "  ");
    rows.iter().map(|row| line(row).trim_end().to_owned()).collect()
}

/// Breaks a paragraph at spaces, and indents the lines after the first.
pub fn wrapped(text: &str) -> String {
    filled("", text, "  ")
}

/// A label in a margin of this width, with a paragraph beside it.
pub fn hanging(label: &str, text: &str, margin: usize) -> String {
    filled(&format!("{label:margin$} "), text, &" ".repeat(margin + 1))
}

fn filled(first_indent: &str, text: &str, indent: &str) -> String {
    let options =
        textwrap::Options::new(100).initial_indent(first_indent).subsequent_indent(indent);
    textwrap::fill(text, options.break_words(false).word_splitter(WordSplitter::NoHyphenation))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, 1_234_567].map(grouped), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([counted(1, "step"), counted(2, "step")], ["1 step", "2 steps"]);
    }

    #[test]
    fn markup_and_control_characters_become_text() {
        assert_eq!(
            escaped("<a href='x'>\"&\u{1b}"),
            "&lt;a href=&apos;x&apos;&gt;&quot;&amp;\u{fffd}"
        );
    }

    #[test]
    fn a_word_with_anything_special_is_quoted() {
        assert_eq!(shell_word("dir/a-1.toml"), "dir/a-1.toml");
        assert_eq!(shell_word("it's $(x)"), r"'it'\''s $(x)'");
    }
}
