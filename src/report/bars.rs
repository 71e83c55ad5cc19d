//! The bars of an HTML report. They are laid out as text is, so that they can be read on a phone.

use html_escape::encode_quoted_attribute as escaped;

use super::charts::colour_of;
use super::explanation::Bar;
use super::pictures::figure;
use super::row::{self, Row, Segment};

/// A name, the `parts` of a bar that is this `share` of the full length, and a figure.
fn line(name: &str, share: f64, parts: &str, figure: &str, class: &str) -> String {
    let cut = if share > 1.0 { " cut" } else { "" };
    format!(
        "<div class=\"bar {class}\"><span>{}</span><span><span class=\"parts{cut}\" style=\"width:{:.1}%\">{parts}</span></span><span>{}</span></div>",
        escaped(name),
        100.0 * share.min(1.0),
        escaped(figure)
    )
}

/// A bar for each variant, as long as its round trip.
pub fn times(rows: &[Row]) -> String {
    let full = row::full_bar(rows, true);
    let bar = |row: &Row| {
        let part = |Segment { name, milliseconds, strength }| {
            let share = 1e3 * milliseconds / row.time(true);
            let style = format!("flex:{share:.1};background:{};opacity:{strength}", colour_of(row));
            format!("<i style=\"{style}\" title=\"{}\"></i>", escaped(name))
        };
        let parts: String = row.segments(true).into_iter().map(part).collect();
        line(&row.name(), row.time(true) / full, &parts, &row.round_trip(), "")
    };
    let caption = match row::has_transfers(rows) {
        true => "The round trip, with upload and readback pale. Shorter is better.",
        false => "The time for one frame. Shorter is better.",
    };
    if rows.len() < 2 { String::new() } else { figure(&rows.iter().map(bar).collect::<String>(), caption) }
}

/// A bar for each trial of an explanation.
pub fn trials(bars: &[Bar]) -> String {
    let longest = bars.iter().filter_map(|bar| bar.length).fold(1.0, f64::max);
    let bar = |bar: &Bar| {
        let class = if bar.decides {
            "trial decides"
        } else if bar.differs {
            "trial differs"
        } else {
            "trial"
        };
        line(
            bar.change,
            bar.length.unwrap_or(0.0) / longest,
            if bar.length.is_some() { "<i></i>" } else { "" },
            &bar.outcome,
            class,
        )
    };
    let mark = if bars.iter().any(|bar| bar.decides) { " The answer rests on the marked one." } else { "" };
    let caption = format!("Its time with one thing changed.{mark}");
    if bars.is_empty() { String::new() } else { figure(&bars.iter().map(bar).collect::<String>(), &caption) }
}
