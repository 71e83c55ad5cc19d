//! Drives the real app by its accessible names.

use std::time::{Duration, Instant};

use egui::Key;
use egui_kittest::Harness;
use egui_kittest::kittest::{NodeT, Queryable};
use kernelscope::live::Snapshot;
use kernelscope::service::Setup;
use kernelscope::ui::{App, Launch};

use crate::support::has_gpu;

pub struct Window(pub Harness<'static, App>);

impl Window {
    pub fn open(launch: Launch) -> Option<Self> {
        has_gpu().then(|| {
            Self(
                Harness::builder()
                    .with_size([1500.0, 1000.0])
                    .wgpu()
                    .build_eframe(|creation| App::new(creation, launch, crate::support::registry())),
            )
        })
    }

    pub fn racing(experiment: &str, variants: &[&str]) -> Option<Self> {
        let setup = Setup {
            experiment: experiment.into(),
            variants: variants.iter().map(|&name| name.into()).collect(),
            size: "160x96".parse().ok(),
            ..Setup::default()
        };
        let mut window = Self::open(Launch { setup: Some(setup), ..Launch::default() })?;
        window.snapshot(|_| true);
        Some(window)
    }

    /// The deadline only ends a hang; it times nothing.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Harness<App>) -> bool) {
        let start = Instant::now();
        self.0.step();
        while !holds(&self.0) {
            assert!(
                start.elapsed() < Duration::from_secs(90),
                "waited in vain for {what}, with {:?}; the window says {:?}",
                self.0.state().setup(),
                self.words()
            );
            std::thread::sleep(Duration::from_millis(15));
            self.0.step();
        }
    }

    fn words(&self) -> Vec<String> {
        let nodes = self.0.query_all_by(|_| true).map(|node| node.accesskit_node());
        nodes.filter_map(|node| node.label().or_else(|| node.value())).collect()
    }

    #[track_caller]
    pub fn snapshot(&mut self, holds: impl Fn(&Snapshot) -> bool) -> &Snapshot {
        self.until("a snapshot", |harness| harness.state().current_snapshot().is_some_and(&holds));
        self.0.state().current_snapshot().unwrap()
    }

    #[track_caller]
    pub fn see(&mut self, words: &str) {
        self.until(words, |harness| harness.query_all_by_label_contains(words).next().is_some());
    }

    #[track_caller]
    pub fn click(&mut self, name: &str) {
        self.until(name, |harness| harness.query_all_by_label(name).next().is_some());
        self.0.get_all_by_label(name).next().unwrap().click();
        self.0.run_steps(3);
    }

    /// A menu's items come after everything else that has their names.
    pub fn choose(&mut self, menu: &str, item: &str) {
        self.click(menu);
        self.0.get_all_by_label(item).last().unwrap().click();
        self.0.run_steps(3);
    }

    /// Stands for the window's own close button.
    pub fn ask_to_close(&mut self) {
        let viewport = self.0.input_mut().viewports.entry(egui::ViewportId::ROOT).or_default();
        viewport.events.push(egui::ViewportEvent::Close);
        self.0.step();
        self.0.input_mut().viewports.values_mut().for_each(|viewport| viewport.events.clear());
    }

    /// Replaces the editor's text.
    pub fn type_in(&mut self, text: &str) {
        self.see("Editor");
        self.0.get_by_label("Editor").focus();
        self.0.run_steps(2);
        self.0.key_press_modifiers(egui::Modifiers::COMMAND, Key::A);
        self.0.event(egui::Event::Paste(text.into()));
        self.0.run_steps(2);
    }

    pub fn save(&mut self, text: &str) {
        self.type_in(text);
        self.0.key_press_modifiers(egui::Modifiers::COMMAND, Key::S);
        self.0.run_steps(2);
    }

    pub fn says(&self, words: &str) -> bool {
        self.0.query_all_by_label_contains(words).next().is_some()
    }

    pub fn press(&mut self, key: Key) {
        self.0.key_press(key);
        self.0.run_steps(2);
    }

    pub fn drag(&mut self, button: egui::PointerButton, from: egui::Pos2, to: egui::Pos2) {
        let press =
            |pos, pressed| egui::Event::PointerButton { pos, button, pressed, modifiers: Default::default() };
        let moved = egui::Event::PointerMoved;
        for event in [moved(from), press(from, true), moved(from.lerp(to, 0.5)), moved(to), press(to, false)]
        {
            self.0.event(event);
        }
        self.0.run_steps(2);
    }

    /// Answers the dialog that is open with a path.
    pub fn enter(&mut self, path: &std::path::Path) {
        self.0.key_press_modifiers(egui::Modifiers::COMMAND, Key::A);
        self.0.get_by_label("Path").type_text(&path.display().to_string());
        self.press(Key::Enter);
    }

    /// What an item of the Export menu puts on the clipboard.
    pub fn copied(&mut self, item: &str) -> String {
        let text = |harness: &Harness<App>| {
            harness.output().platform_output.commands.iter().find_map(|command| match command {
                egui::OutputCommand::CopyText(text) => Some(text.clone()),
                _ => None,
            })
        };
        self.click("Export");
        self.0.get_by_label(item).click_accesskit();
        self.until(item, |harness| text(harness).is_some());
        let copied = text(&self.0).unwrap();
        self.press(Key::Escape);
        copied
    }

    pub fn export(&mut self, item: &str, path: &std::path::Path) {
        self.click("Export");
        self.click(item);
        self.enter(path);
        self.see(&format!("Saved {}", path.display()));
    }
}
