//! The three things that people come to do, and which chart is open for each.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Task {
    #[default]
    Compare,
    Profile,
    Edit,
}

pub const TASKS: [(Task, &str, &str); 3] = [
    (Task::Compare, "Compare", "The outputs, their difference and the race (C)"),
    (Task::Profile, "Profile", "Where the time goes, frame by frame, and why (P)"),
    (Task::Edit, "Edit", "Change a kernel, and race each save against the last (K)"),
];

/// What Compare can show under its table.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Chart {
    #[default]
    None,
    Trade,
    Inspect,
    Sweep,
    Sampler,
}

pub const CHARTS: [(Chart, &str, &str); 5] = [
    (Chart::None, "No chart", "Leave the room to the pictures"),
    (Chart::Trade, "Speed vs error", "What each variant trades"),
    (Chart::Inspect, "Inspect", "A histogram of the errors, and a line through every variant"),
    (Chart::Sweep, "Sweep", "Race over sizes, threads or a parameter"),
    (Chart::Sampler, "Sampler", "What this GPU's linear sampler really does"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Arrangement {
    pub task: Task,
    pub chart: Chart,
    /// Profile has the roofline in the place of Why.
    pub has_roofline: bool,
}

impl Arrangement {
    /// The one that shows what the state file's `tab` names.
    pub fn of_tab(tab: &str) -> Self {
        let task = match tab {
            "Profiler" | "Timeline" | "Why" | "Roofline" => Task::Profile,
            "Code" => Task::Edit,
            _ => Task::Compare,
        };
        let chart = CHARTS.into_iter().find(|(_, name, _)| *name == tab).map(|(chart, ..)| chart);
        Self { task, chart: chart.unwrap_or_default(), has_roofline: tab == "Roofline" }
    }

    pub fn tab(self) -> &'static str {
        match self.task {
            Task::Compare if self.chart == Chart::None => "Results",
            Task::Compare => CHARTS[self.chart as usize].1,
            Task::Profile if self.has_roofline => "Roofline",
            Task::Profile => "Profiler",
            Task::Edit => "Code",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stored_tab_opens_on_what_it_showed() {
        for tab in
            ["Results", "Speed vs error", "Roofline", "Sweep", "Inspect", "Sampler", "Profiler", "Code"]
        {
            assert_eq!(Arrangement::of_tab(tab).tab(), tab);
        }
        assert_eq!(["Timeline", "Why"].map(|tab| Arrangement::of_tab(tab).task), [Task::Profile; 2]);
    }
}
