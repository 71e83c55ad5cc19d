//! The answer in a sentence, and whatever needs the user's attention.

use egui::{Color32, RichText, Ui};

use super::actions::Notice;
use super::theme::{self, palette};
use super::{App, widgets};
use crate::compare::Fidelity;
use crate::engine::results::Measurement;
use crate::engine::verdict::relation;
use crate::measure::{MIN_ROUNDS, format};
use crate::variant::REFERENCE;

impl App {
    /// The benchmark's results while they hold, and else the live ones.
    pub(super) fn results(&self) -> Vec<Measurement> {
        match (self.current_benchmark(), &self.presented) {
            (Some(report), _) => report.results.clone(),
            (None, Some(presented)) => presented.snapshot.results.to_vec(),
            (None, None) => Vec::new(),
        }
    }

    pub(super) fn banner(&mut self, ui: &mut Ui) {
        if self.tour.is_some() {
            self.tour_banner(ui);
        } else {
            let (size, palette) = (if self.presenting { 28.0 } else { 15.0 }, palette(ui));
            if self.presenting {
                ui.label(RichText::new(&self.session.experiment.title).font(theme::bold(40.0)));
            }
            let (tag, colour, sentence) = match (self.current_benchmark(), &self.status.errand) {
                (_, Some(_)) => {
                    ("MEASURING", palette.warn, "The frame is frozen and everything else is quiet.".into())
                }
                (Some(report), _) => (
                    "BENCHMARK",
                    palette.good,
                    report.races.iter().map(|race| race.answer.sentence.as_str()).collect(),
                ),
                _ => ("LIVE", palette.dim, self.live_sentence(self.session.looks.selected, false)),
            };
            ui.horizontal_top(|ui| {
                ui.label(RichText::new(tag).font(theme::bold(size)).color(colour));
                // A live sentence keeps to one line, so that the panes do not jump as it changes.
                let label = egui::Label::new(RichText::new(sentence).font(theme::bold(size)));
                ui.add(if tag == "LIVE" && !self.presenting { label.truncate() } else { label.wrap() });
            });
        }
        self.alerts(ui);
        ui.add_space(2.0);
    }

    /// How the variant at `index` stands against the baseline, in time and in error.
    pub(super) fn live_sentence(&self, index: usize, round_trip: bool) -> String {
        let Some(snapshot) = self.presented.as_ref().map(|presented| &presented.snapshot) else {
            return "Starting…".into();
        };
        let Some(baseline) = snapshot.results.first() else {
            return "Tick a variant that can run here to start the race.".into();
        };
        let is_rival = |result: &&Measurement| result.versus_baseline.is_some();
        let Some(rival) = snapshot.result(index).filter(is_rival).or(snapshot.results.get(1)) else {
            return format!(
                "{} takes {}. Tick another variant to race it.",
                baseline.detail.label,
                format::time(baseline.kernel_ms.median)
            );
        };
        if let Some(wrong) = [rival, baseline]
            .into_iter()
            .find(|result| !result.accuracy.passed && result.detail.fidelity != Fidelity::Flawed)
        {
            return format!(
                "{} is not ranked: {}.",
                wrong.detail.label,
                wrong.accuracy.violation.as_deref().unwrap_or_default()
            );
        }

        let name = |result: &Measurement| {
            if result.detail.fidelity == Fidelity::Flawed {
                format!("flawed {}", result.detail.label)
            } else {
                result.detail.label.clone()
            }
        };
        let speed = relation(
            if round_trip { rival.versus_baseline_total } else { rival.versus_baseline },
            &name(baseline),
        );
        if let Some(flawed) = [rival, baseline]
            .into_iter()
            .find(|result| result.detail.fidelity == Fidelity::Flawed && result.accuracy.differing > 0)
        {
            let crate::compare::Accuracy { differing, compared, .. } = flawed.accuracy;
            return format!(
                "{} is flawed, and gets {differing} of {compared} results wrong.",
                flawed.detail.label
            );
        }
        if rival.kernel_ms.samples.len() < MIN_ROUNDS {
            return format!("Measuring {} against {}…", rival.detail.label, baseline.detail.label);
        }
        let is_measured = snapshot.yardstick.0 == REFERENCE
            || [rival, baseline].iter().all(|result| result.variant != snapshot.yardstick.0);
        let error = match (rival.accuracy.largest(), baseline.accuracy.largest()) {
            _ if !is_measured => String::new(),
            (0.0, 0.0) => ", with the same output".into(),
            (0.0, other) => format!(", with no error against its {}", format::number(other)),
            (own, 0.0) => format!(", but off by up to {}", format::number(own)),
            (own, other) if own > 2.0 * other => {
                format!(", with {}× more error", format::number(own / other))
            }
            (own, other) if other > 2.0 * own => {
                format!(", with {}× less error", format::number(other / own))
            }
            _ => ", and about as accurate".into(),
        };
        let software = if rival.detail.software_adapter || baseline.detail.software_adapter {
            ", on a software adapter"
        } else {
            ""
        };
        format!(
            "{} is {speed}{}{error}{software}.",
            name(rival),
            if round_trip { " on the round trip" } else { "" }
        )
    }

    fn alerts(&mut self, ui: &mut Ui) {
        let (palette, status) = (palette(ui), self.status.clone());
        for problem in [status.source_error, status.engine_error, status.model_error].into_iter().flatten() {
            if alert(ui, palette.bad, &problem.to_string(), "Retry", "Try it again") {
                self.session.retries += 1;
            }
        }
        let withheld = self.session.withheld();
        let warning =
            format!("This asks to run native code, which can do whatever you can: {}", withheld.join(", "));
        if !withheld.is_empty()
            && alert(ui, palette.warn, &warning, "Allow", "Load it, until the window is closed")
        {
            self.session.allow_withheld();
        }
        for entry in self.presented.iter().flat_map(|presented| &presented.snapshot.entries) {
            let text = entry
                .stale
                .as_ref()
                .map(|why| format!("{} is stale; its last good version runs on.\n{why}", entry.label));
            text.iter().for_each(|text| _ = alert(ui, palette.warn, text, "", ""));
        }
        let notice = self.notice.as_ref().map(|notice| match notice {
            Notice::Done(text) => (palette.good, text),
            Notice::Problem(text) => (palette.bad, text),
        });
        if notice.is_some_and(|(colour, text)| alert(ui, colour, text, "Dismiss", "Hide this message")) {
            self.notice = None;
        }
    }
}

/// Returns whether its button, if it has one, was pressed.
fn alert(ui: &mut Ui, colour: Color32, text: &str, action: &str, tip: &str) -> bool {
    let frame = egui::Frame::new()
        .fill(colour.gamma_multiply(0.14))
        .stroke((1.0, colour.gamma_multiply(0.6)))
        .corner_radius(6)
        .inner_margin(8);
    let shown = frame.show(ui, |ui| {
        ui.with_layout(egui::Layout::right_to_left(egui::Align::Min), |ui| {
            let is_pressed = !action.is_empty() && widgets::button(ui, action, tip);
            // A compiler's excerpt points at its column, which needs a fixed width.
            let text = if text.contains('\n') {
                RichText::new(text.lines().take(8).collect::<Vec<_>>().join("\n")).monospace()
            } else {
                RichText::new(text)
            };
            ui.with_layout(egui::Layout::top_down(egui::Align::Min), |ui| {
                ui.add(egui::Label::new(text).wrap().selectable(true))
            });
            is_pressed
        })
    });
    shown.inner.inner
}
