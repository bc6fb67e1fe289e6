//! The behaviour of one scenario on the two sides of a `diff`.

use std::collections::BTreeSet;

use reckon_search::{Conclusion, Stop};

use crate::case::Case;
use crate::cli::Options;
use crate::render::verdict;
use crate::run::{Run, Subject};
use crate::searcher::{Searcher, Slot};
use crate::status::Status;
use crate::stored::{Change, Proof};
use crate::text::listed;

/// A flawed protocol may have no end of states. Unless `--max-states` says otherwise, its search
/// gets this many times those of the other side, and this many more.
const ROOM: (u64, u64) = (4, 200_000);

pub struct Sides {
    /// The new side.
    pub subject: Subject,
    /// The old side, unless that is a record.
    pub reference: Option<Subject>,
    /// Only what is certain. A search that was cut short shows what occurs, and never what does not.
    pub change: Change,
    /// Why there may be more.
    pub gap: Option<String>,
    pub states: u64,
}

/// What is known of one side.
struct Known {
    behaviour: BTreeSet<String>,
    gap: Option<String>,
}

impl Sides {
    pub fn against_record(
        searcher: &Searcher,
        subject: &Subject,
        slot: Slot,
        options: &Options,
        record: Option<&Proof>,
    ) -> Self {
        let images = |it: &Proof| if options.reduces() { 1 } else { it.symmetries as u64 };
        let states = record.map_or(0, |it| it.states.saturating_mul(images(it)));
        let Some(behaviour) = record.and_then(|it| it.behaviour.clone()) else {
            let gap = Some("since no behaviour is recorded (`check bless` adds it)".to_owned());
            return Self {
                subject: subject.clone(),
                reference: None,
                change: Change::default(),
                gap,
                states,
            };
        };
        let old = Known { behaviour, gap: None };
        let sides = Self::new(searcher, subject, slot, options, old, states);
        let edit = record.filter(|it| it.digest != subject.source.scenario.digest());
        let edit = edit.map(|_| "since the scenario is not the one that was recorded".to_owned());
        Self { gap: edit.or(sides.gap), ..sides }
    }

    pub fn against_reference(
        searcher: &Searcher,
        subject: &Subject,
        slot: Slot,
        options: &Options,
    ) -> Self {
        let reference =
            Subject { config: Default::default(), switches: Vec::new(), ..subject.clone() };
        let run = searcher.survey(&reference, &slot);
        let sides = Self::new(
            searcher,
            subject,
            slot,
            options,
            Known::of(&run, options),
            run.report.states,
        );
        Self { reference: Some(reference), ..sides }
    }

    fn new(
        searcher: &Searcher,
        subject: &Subject,
        slot: Slot,
        options: &Options,
        old: Known,
        states: u64,
    ) -> Self {
        let room = states.saturating_mul(ROOM.0).saturating_add(ROOM.1);
        let slot = Slot { max_states: options.max_states.or(Some(room)), ..slot };
        let new = Known::of(&searcher.survey(subject, &slot), options);
        let mut change = Change::between(&old.behaviour, &new.behaviour);
        change.new.retain(|_| old.gap.is_none());
        change.lost.retain(|_| new.gap.is_none());
        Self { subject: subject.clone(), reference: None, change, gap: old.gap.or(new.gap), states }
    }

    pub fn case(&self) -> Case {
        let case = Case::new("diff", &self.subject.label());
        let points = self.change.main_points().map(|(side, it)| format!("{} `{it}`", side.name()));
        match &self.gap {
            _ if !self.change.is_empty() => {
                let more = self.gap.as_ref().map(|gap| format!("not fully compared, {gap}"));
                case.failed(listed(points.chain(more)))
            }
            Some(gap) => {
                let message = format!("not fully compared, {gap}");
                Case { status: Status::Incomplete, message, ..case }
            }
            None => Case { message: "the same".to_owned(), ..case },
        }
    }
}

impl Known {
    fn of(run: &Run, options: &Options) -> Self {
        let gap = match &run.report.conclusion {
            Conclusion::Incomplete(Stop::MaxStates) if options.max_states.is_none() => {
                Some(format!("with over {} times the states (--max-states goes further)", ROOM.0))
            }
            Conclusion::Incomplete(stop) => Some(verdict::why(stop)),
            Conclusion::Proved | Conclusion::Violated => None,
        };
        Self { behaviour: run.behaviour(), gap }
    }
}
