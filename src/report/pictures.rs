//! The pictures of an HTML report. The wipe is made of radio buttons and styles, so it needs no script.

use html_escape::encode_quoted_attribute as escaped;

use super::row::Row;
use crate::view::preview::{CloseUp, Comparison};

/// The places at which a wipe's divide can stand.
const STOPS: usize = 41;
/// The variants after these are folded away.
const MOST_SHOWN: usize = 3;

/// Puts the divide at the stop that is pointed at, or else at the one that was chosen.
pub fn wipe_styles() -> String {
    let rule = |state: &str, stop: usize| {
        format!(
            ".wipe input:nth-child({}):{state}~*{{--at:{}%}}",
            stop + 1,
            100.0 * stop as f32 / (STOPS - 1) as f32
        )
    };
    let place = |stop: usize| {
        format!(".wipe input:nth-child({}){{--from:{:.2}%}}", stop + 1, 100.0 * stop as f32 / STOPS as f32)
    };
    let moves = ["checked", "hover"].iter().flat_map(|state| (0..STOPS).map(|stop| rule(state, stop)));
    (0..STOPS).map(place).chain(moves).collect()
}

pub fn image(kind: &str, base64: &str, name: &str) -> String {
    format!("<img alt=\"{}\" src=\"data:image/{kind};base64,{}\">", escaped(name), escaped(base64))
}

pub fn figure(content: &str, caption: &str) -> String {
    format!("<figure>{content}<figcaption>{}</figcaption></figure>", escaped(caption))
}

/// A wipe for each variant that gives up more than rounding, or else the output that all of them give.
/// `id` tells its wipes from those of other races on the page.
pub fn of(rows: &[Row], id: usize) -> String {
    let mut differing: Vec<(&Row, &Comparison)> =
        rows.iter().filter_map(|row| Some((row, row.result.detail.comparison.as_ref()?))).collect();
    differing.sort_by(|(a, _), (b, _)| {
        a.is_within_rounding().cmp(&b.is_within_rounding()).then(a.time(false).total_cmp(&b.time(false)))
    });
    let notable = differing.iter().filter(|(row, _)| !row.is_within_rounding()).count();
    let cards: Vec<_> = (differing.iter().enumerate())
        .map(|(index, (row, comparison))| card(row, comparison, &format!("wipe-{id}-{index}")))
        .collect();
    let (shown, folded) = cards.split_at(notable.clamp(1, MOST_SHOWN).min(cards.len()));
    match (shown, folded) {
        ([], _) => without_wipes(rows),
        (_, []) => shown.concat(),
        _ => format!(
            "{}<details><summary>The other variants' pictures</summary>{}</details>\n",
            shown.concat(),
            folded.concat()
        ),
    }
}

/// The variant's name with its frame, and its largest error there.
fn subject(row: &Row) -> (String, String) {
    let detail = &row.result.detail;
    let shown = detail.preview_frame.as_ref();
    let frame = shown.and_then(|shown| detail.frames.iter().find(|frame| frame.label == *shown));
    let mut accuracy = row.result.accuracy.clone();
    if let Some(there) = frame.map(|frame| frame.accuracy()) {
        (accuracy.max_error, accuracy.non_finite, accuracy.differing) =
            (there.max_error, there.non_finite, there.differing);
    }
    let name = match shown {
        Some(shown) if accuracy.differing > 0 => format!("{} on its worst frame, {shown}", row.name()),
        Some(shown) => format!("{} on {shown}", row.name()),
        None => row.name(),
    };
    (name, accuracy.largest_in_words())
}

fn card(row: &Row, Comparison { reference, close_up }: &Comparison, id: &str) -> String {
    let [output, difference] = &row.result.detail.previews[..] else { return String::new() };
    let (name, error) = subject(row);
    let stop = |stop: usize| {
        let chosen = if stop == STOPS / 2 { " checked" } else { "" };
        format!(
            "<input type=\"radio\" name=\"{id}\" aria-label=\"Divide at {}%\"{chosen}>",
            100 * stop / (STOPS - 1)
        )
    };
    let wipe = format!(
        "<div class=\"wipe\">{}{}{}<hr><b>{}</b><b>reference</b></div>",
        (0..STOPS).map(stop).collect::<String>(),
        image("jpeg", reference, "The reference's output"),
        image("jpeg", output, &format!("Output of {name}")),
        escaped(row.label()),
    );
    let wipe = figure(&wipe, &format!("{name}, against the reference. Point or tap to move the divide."));
    let errors = figure(
        &image("jpeg", difference, "Its errors"),
        &format!("Its errors in this picture, from black up to {error}"),
    );
    let close_up = close_up.as_ref().map(|close_up| crops(row, close_up)).unwrap_or_default();
    format!("<div class=\"comparison\">{wipe}<div>{errors}{close_up}</div></div>\n")
}

fn crops(row: &Row, CloseUp { at: [x, y], part, pictures }: &CloseUp) -> String {
    let [left, top, width, height] = part.map(|pixels| pixels as f64);
    let place =
        [(*x as f64 + 0.5 - left) / width, (*y as f64 + 0.5 - top) / height].map(|share| 100.0 * share);
    let crop = |(png, name): (&String, &str)| {
        format!(
            "<div>{}<i style=\"left:{:.1}%;top:{:.1}%\"></i></div>",
            image("png", png, name),
            place[0],
            place[1]
        )
    };
    let both: String = pictures.iter().zip([row.label(), "reference"]).map(crop).collect();
    let caption =
        format!("Round the worst pixel, ({x}, {y}): {} on the left, the reference on the right", row.label());
    figure(&format!("<div class=\"crops\">{both}</div>"), &caption)
}

/// Every output, and then every picture of errors. Variants whose pictures are the same share one figure.
fn without_wipes(rows: &[Row]) -> String {
    let mut figures: Vec<(&String, String)> = Vec::new();
    for (layer, row) in (0..2).flat_map(|layer| rows.iter().map(move |row| (layer, row))) {
        let Some(jpeg) = row.result.detail.previews.get(layer) else { continue };
        let (name, error) = subject(row);
        match figures.iter_mut().find(|(known, _)| *known == jpeg) {
            Some((_, caption)) => *caption += &format!(", {name}"),
            None if layer == 0 => figures.push((jpeg, format!("Output of {name}"))),
            None => figures.push((jpeg, format!("Errors up to {error} of {name}"))),
        }
    }
    let all: String =
        figures.iter().map(|(jpeg, caption)| figure(&image("jpeg", jpeg, caption), caption)).collect();
    if all.is_empty() { all } else { format!("<div class=\"pictures\">{all}</div>\n") }
}
