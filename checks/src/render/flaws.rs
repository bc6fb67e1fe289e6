//! What a report says of a flaw that acted: where it is in Mesos, and whether it was seen there.

use reckon_protocol::flaws::{Flaw, Origin};

use crate::text::listed;

/// Its name, its ticket and its steps.
pub fn heading(flaw: Flaw, steps: &[usize]) -> String {
    let origin = match flaw.about().origin {
        Origin::Ticket(ticket) => format!(" ({ticket})"),
        Origin::HalfFix(ticket) => format!(" (a half-fix of {ticket})"),
        Origin::Rule => String::new(),
    };
    match steps {
        [] => {
            format!("{flaw}{origin}, in none of these steps, but it may keep a retry from helping")
        }
        [step] => format!("{flaw}{origin}, in step {step}"),
        steps => format!("{flaw}{origin}, in steps {}", listed(steps)),
    }
}

pub fn account(flaw: Flaw) -> String {
    let about = flaw.about();
    let place = about.mirrors.map(|it| format!(", in {it}")).unwrap_or_default();
    let in_mesos = match (about.in_mesos_1_11, about.confirmed, about.mirrors) {
        (true, Some(seen), _) => format!("Mesos 1.11 has it{place}. Confirmed there: {seen}."),
        (true, None, _) => format!("By its source, Mesos 1.11 has it{place}. Not confirmed there."),
        (false, _, Some(function)) => {
            format!(
                "It mirrors Mesos's {function}, but Mesos 1.11 does not have it. Not confirmed on Mesos."
            )
        }
        (false, _, None) => {
            "It mirrors no function of Mesos, and was not confirmed there.".to_owned()
        }
    };
    format!("{}. {in_mesos}", about.summary)
}
