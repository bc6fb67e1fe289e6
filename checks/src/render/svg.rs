//! The sequence diagram: a lane for each actor, a row for each step, and an arrow for each message
//! from the step that sent it to the step that took it. A race shows as two arrows crossing.

use crate::text::{escaped, listed, shortened};
use crate::transcript::{Arrow, Delivery, Step, Transcript, Violation};

const GUTTER: f64 = 30.0;
/// Room for the captions of the outer lanes.
const MARGIN: f64 = 58.0;
const LANE: f64 = 116.0;
const HEAD: f64 = 34.0;
const ROW: f64 = 23.0;
/// About how wide a character of a label is.
const CHARACTER: f64 = 6.9;

const INK: &str = "#1c2733";
const FAINT: &str = "#8794a1";
const ALARM: &str = "#c4231b";
const FLAW: &str = "#d96b00";
/// An arrow has the colour of its sender's lane, so two that cross are told apart.
const LANE_COLOURS: [&str; 6] = ["#0b7a75", "#2457c5", "#9a5b00", "#7a3db8", "#3d7a1e", "#a8326e"];

struct Diagram<'a> {
    transcript: &'a Transcript,
    width: f64,
    /// Lines first and labels last, so that no line runs over a word.
    lines: String,
    labels: String,
}

pub fn diagram(transcript: &Transcript) -> String {
    let width = GUTTER + 2.0 * MARGIN + LANE * transcript.lanes.len() as f64;
    let mut diagram = Diagram { transcript, width, lines: String::new(), labels: String::new() };
    let rows = transcript.steps.len() + transcript.in_flight(transcript.steps.len()).count();
    let height = y_of(rows) + ROW;
    diagram.bands();
    diagram.lanes(height);
    diagram.arrows();
    for (index, step) in transcript.steps.iter().enumerate() {
        diagram.step(index + 1, step);
    }
    let Diagram { lines, labels, .. } = diagram;
    // A narrow page shrinks it, but only as far as it can be read.
    let least = (width * 0.75).round();
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" role=\"img\" aria-label=\"Sequence diagram\" \
         width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         style=\"min-width: {least}px\" font-family=\"sans-serif\" font-size=\"11.5\">\n{lines}{labels}</svg>"
    )
}

fn y_of(row: usize) -> f64 {
    HEAD + ROW * row as f64
}

impl Diagram<'_> {
    fn lane(&self, actor: &str) -> usize {
        self.transcript.lanes.iter().position(|lane| lane == actor).unwrap_or_default()
    }

    fn x_of(&self, actor: &str) -> f64 {
        GUTTER + MARGIN + LANE * (self.lane(actor) as f64 + 0.5)
    }

    fn colour_of(&self, actor: &str) -> &'static str {
        LANE_COLOURS[self.lane(actor) % LANE_COLOURS.len()]
    }

    /// Shades the steps that repeat for ever, and the last step.
    fn bands(&mut self) {
        let last = self.transcript.steps.len();
        let mut band = |first: usize, fill: &str| {
            let (top, height) = (y_of(first) - ROW / 2.0, ROW * (last + 1 - first) as f64);
            let width = self.width;
            self.lines += &format!(
                "<rect y=\"{top}\" width=\"{width}\" height=\"{height}\" fill=\"{fill}\"/>\n"
            );
        };
        match self.transcript.loop_start {
            Some(start) if start < last => band(start + 1, "#fde3e1"),
            _ if last == 0 => {}
            _ if self.transcript.broken.iter().all(Violation::is_answer) => band(last, "#e8f0fb"),
            _ => band(last, "#fde3e1"),
        }
    }

    fn lanes(&mut self, height: f64) {
        for actor in &self.transcript.lanes {
            let (x, colour, name) = (self.x_of(actor), self.colour_of(actor), escaped(actor));
            self.lines += &format!(
                "<line x1=\"{x}\" y1=\"26\" x2=\"{x}\" y2=\"{height}\" stroke=\"#d3dae1\"/>\n\
                 <text x=\"{x}\" y=\"18\" text-anchor=\"middle\" font-size=\"13\" \
                 font-weight=\"bold\" fill=\"{colour}\">{name}</text>\n"
            );
        }
    }

    fn arrows(&mut self) {
        // Each message that is still on its way gets a row of its own below the last step.
        let mut spare_row = self.transcript.steps.len();
        for arrow in &self.transcript.arrows {
            let (from, to) = (self.x_of(&arrow.from), self.x_of(&arrow.to));
            let short_of_it = to + (from - to).signum() * LANE * 0.3;
            match arrow.delivery {
                Delivery::Delivered(step) if arrow.from == arrow.to => self.loop_back(arrow, step),
                Delivery::Delivered(step) => self.line(arrow, (to, y_of(step)), "delivered"),
                Delivery::Lost(step) => self.lost(arrow, (short_of_it, y_of(step) + ROW * 0.45)),
                Delivery::InFlight => {
                    spare_row += 1;
                    self.line(arrow, (short_of_it, y_of(spare_row)), "in-flight");
                    let words = format!("{} in flight", arrow.message.name());
                    self.label((short_of_it, y_of(spare_row)), to > from, &words, FAINT);
                }
            }
        }
    }

    fn line(&mut self, arrow: &Arrow, (x2, y2): (f64, f64), class: &str) {
        let (x1, y1) = (self.x_of(&arrow.from), y_of(arrow.sent));
        let (colour, dashes) = match arrow.delivery {
            Delivery::Delivered(_) => (self.colour_of(&arrow.from), "none"),
            Delivery::InFlight => (self.colour_of(&arrow.from), "5 4"),
            Delivery::Lost(_) => (ALARM, "5 4"),
        };
        let angle = (y2 - y1).atan2(x2 - x1).to_degrees();
        let tip = match arrow.delivery {
            Delivery::Lost(_) => "d=\"M-5-5L5 5M-5 5L5-5\" stroke-width=\"2.5\"".to_owned(),
            _ => format!("d=\"M-4 0L-12-3V3Z\" fill=\"{colour}\""),
        };
        self.lines += &format!(
            "<g class=\"{class}\" stroke=\"{colour}\"><title>{}</title>\
             <path d=\"M{x1} {y1}L{x2:.1} {y2:.1}\" stroke-width=\"1.3\" \
             stroke-dasharray=\"{dashes}\"/>\
             <path transform=\"translate({x2:.1} {y2:.1}) rotate({angle:.0})\" {tip}/></g>\n",
            escaped(arrow)
        );
    }

    fn lost(&mut self, arrow: &Arrow, end: (f64, f64)) {
        self.line(arrow, end, "lost");
        // Of several that are lost together on one link, the first is named and the rest counted.
        let together = |other: &&Arrow| {
            (other.delivery, &other.from, &other.to) == (arrow.delivery, &arrow.from, &arrow.to)
        };
        let lost: Vec<&Arrow> = self.transcript.arrows.iter().filter(together).collect();
        if std::ptr::eq(lost[0], arrow) {
            let more = if lost.len() > 1 { format!(" +{}", lost.len() - 1) } else { String::new() };
            let words = format!("{}{more} lost", arrow.message.name());
            let rightwards = self.x_of(&arrow.to) > self.x_of(&arrow.from);
            self.label((end.0, end.1 + 2.0), rightwards, &words, ALARM);
        }
    }

    /// Slow work, such as a write to the registry, comes back to the actor that began it.
    fn loop_back(&mut self, arrow: &Arrow, step: usize) {
        let (x, y1, y2) = (self.x_of(&arrow.from), y_of(arrow.sent), y_of(step));
        let (bulge, colour) = (x - 22.0, self.colour_of(&arrow.from));
        self.lines += &format!(
            "<path d=\"M{x} {y1}C{bulge} {y1} {bulge} {y2} {x} {y2}\" fill=\"none\" \
             stroke=\"{colour}\"><title>{}</title></path>\n",
            escaped(arrow)
        );
    }

    fn step(&mut self, number: usize, step: &Step) {
        let (x, y, colour) = (self.x_of(&step.actor), y_of(number), self.colour_of(&step.actor));
        self.labels += &format!(
            "<text x=\"22\" y=\"{}\" text-anchor=\"end\" fill=\"{FAINT}\">{number}</text>\
             <circle cx=\"{x}\" cy=\"{y}\" r=\"4\" fill=\"{colour}\"><title>{}</title></circle>\n",
            y + 4.0,
            escaped(step.summary())
        );
        if !step.flaws.is_empty() {
            self.labels += &format!(
                "<circle class=\"flaw\" cx=\"{x}\" cy=\"{y}\" r=\"7\" fill=\"none\" stroke=\"{FLAW}\" \
                 stroke-width=\"2.5\"><title>flaw: {}</title></circle>\
                 <text x=\"28\" y=\"{}\" fill=\"{FLAW}\" font-weight=\"bold\">flaw</text>\n",
                escaped(listed(&step.flaws)),
                y + 4.0
            );
        }
        // The caption goes on the side that the message did not come from.
        let mut arrows = self.transcript.arrows.iter();
        let arrived = arrows.find(|arrow| arrow.delivery == Delivery::Delivered(number));
        let from_the_right = arrived.is_some_and(|arrow| self.x_of(&arrow.from) > x);
        self.label((x, y - 2.0), !from_the_right, &step.caption, INK);
    }

    /// Words beside a point, on the wished side if they fit there.
    fn label(&mut self, (x, y): (f64, f64), to_the_right: bool, words: &str, colour: &str) {
        let words = shortened(words, 44);
        let length = words.chars().count() as f64 * CHARACTER + 9.0;
        let (fits_right, fits_left) = (x + length < self.width, x - length > GUTTER - 4.0);
        let right = if fits_right == fits_left { to_the_right } else { fits_right };
        let (x, anchor) = if right { (x + 9.0, "start") } else { (x - 9.0, "end") };
        self.labels += &format!(
            "<text x=\"{x:.1}\" y=\"{:.1}\" text-anchor=\"{anchor}\" fill=\"{colour}\" \
             stroke=\"#fff\" stroke-width=\"3\" stroke-linejoin=\"round\" \
             paint-order=\"stroke\">{}</text>\n",
            y + 3.0,
            escaped(words)
        );
    }
}
