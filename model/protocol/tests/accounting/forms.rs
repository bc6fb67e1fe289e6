//! What is written is read back the same.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use reckon_protocol::resources::json::{Format, read_resources, write_resources};
use reckon_protocol::resources::{Amount, Quantities, Resources};

use crate::for_all;
use crate::generate::{configured, resources, role};

#[test]
fn the_text_form_round_trips() {
    for_all(1000, vec(configured(), 1..6), |entries| {
        let resources = Resources::sum(entries).unwrap();
        if !resources.is_empty() {
            let text = resources.to_string();
            assert_eq!(text.parse(), Ok(resources.clone()));
            let spaced = text.replace(':', " : ").replace(',', " , ") + "\r\n";
            assert_eq!(spaced.parse(), Ok(resources));
        }
    });
}

#[test]
fn each_json_form_round_trips() {
    for_all(500, resources(), |resources| {
        for format in [Format::Refined, Format::Legacy, Format::Both] {
            let text = write_resources(&resources, Some(&role("a/b")), format).to_string();
            let read = read_resources(&serde_json::from_str(&text).unwrap()).unwrap();
            assert_eq!(read.value, resources);
            assert_eq!(read.role, (!resources.is_empty()).then(|| role("a/b")));
        }
    });
}

#[test]
fn the_stored_form_round_trips() {
    for_all(500, resources(), |resources| {
        let stored = (resources.quantities(), resources);
        let text = serde_json::to_string(&stored).unwrap();
        assert_eq!(serde_json::from_str::<(Quantities, Resources)>(&text).unwrap(), stored);
    });
}

#[test]
fn roles_sort_as_their_texts_do() {
    let text =
        || vec(select(&["a", "b", "é", "\0", "a/b", "marathon"]), 1..5).prop_map(|it| it.concat());
    for_all(5000, (text(), text()), |(a, b)| {
        assert_eq!((role(&a).cmp(&role(&b)), role(&a) == role(&b)), (a.cmp(&b), a == b));
        assert_eq!(serde_json::to_value(role(&a)).unwrap(), a);
    });
}

#[test]
fn no_amount_loses_a_thousandth_as_text_or_as_a_float() {
    let most = Amount::MAX.thousandths();
    for_all(5000, prop_oneof![0..5000u64, 0..=most, most - 5000..=most], |thousandths| {
        let amount = Amount::from_thousandths(thousandths);
        assert_eq!(amount.to_string().parse(), Ok(amount));
        assert_eq!(Amount::from_f64(amount.to_f64()), Ok(amount));
    });
}
