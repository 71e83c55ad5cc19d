//! One page that needs nothing else: no script, and no file beside it.

use html_escape::encode_quoted_attribute as escaped;

use super::document::Block;
use super::row::Row;
use super::table::Table;
use super::{by_frame, charts};
use crate::measure::format;

pub fn page(blocks: &[Block]) -> String {
    let body: String = blocks.iter().map(set).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\
         <title>kernelscope report</title><style>{}</style></head>\n<body><main><h1>kernelscope report</h1>\n{body}</main></body></html>\n",
        include_str!("../../assets/report.css")
    )
}

fn set(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("<h2>{}</h2>\n", escaped(text)),
        Block::Verdict(text) => format!("<p class=\"verdict\">{}</p>\n", escaped(text)),
        Block::Caveat(text) => format!("<p class=\"caveat\">{}</p>\n", escaped(text)),
        Block::Text(text) => format!("<p>{}</p>\n", escaped(text)),
        Block::List(items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>", escaped(item))).collect();
            format!("<ul>{items}</ul>\n")
        }
        Block::Table(cells) => table(cells),
        Block::Command(lines) => format!("<pre>{}</pre>\n", escaped(&lines.join("\n"))),
        Block::Charts(rows) => {
            let charts = [
                charts::bars(rows),
                by_frame::charts(rows),
                charts::speed_against_error(rows),
                charts::roofline(rows),
            ];
            format!("<div class=\"charts\">{}</div>\n", charts.concat())
        }
        Block::Sweep(races, series) => {
            format!("<div class=\"charts\">{}</div>\n", charts::sweep(races, series))
        }
        Block::Pictures(rows) => format!("<div class=\"pictures\">{}</div>\n", pictures(rows)),
    }
}

fn table(table: &Table) -> String {
    let row = |cells: &Vec<String>, tag: &str| {
        let cell = |(column, text): (usize, &String)| {
            let class = if table.is_numeric(column) { " class=\"figure\"" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escaped(text))
        };
        let cells: String = cells.iter().enumerate().map(cell).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let rows: String = table.rows.iter().map(|cells| row(cells, "td")).collect();
    format!("<div class=\"table\"><table>{}{rows}</table></div>\n", row(&table.header, "th"))
}

/// Shows every output, and then every picture of errors. Variants whose pictures are the same
/// share one figure.
fn pictures(rows: &[Row]) -> String {
    let mut figures: Vec<(&String, String)> = Vec::new();
    for layer in 0..2 {
        for row in rows {
            let Some(jpeg) = row.result.detail.previews.get(layer) else { continue };
            let detail = &row.result.detail;
            let shown = detail.preview_frame.as_ref();
            let frame = shown.and_then(|shown| detail.frames.iter().find(|frame| frame.label == *shown));
            let accuracy = frame.map_or_else(|| row.result.accuracy.clone(), |frame| frame.accuracy());
            let name = match shown {
                Some(shown) if accuracy.differing > 0 => {
                    format!("{} on its worst frame, {shown}", row.name())
                }
                Some(shown) => format!("{} on {shown}", row.name()),
                None => row.name(),
            };
            if let Some((_, caption)) = figures.iter_mut().find(|(known, _)| *known == jpeg) {
                *caption += &format!(", {name}");
            } else if layer == 0 {
                figures.push((jpeg, format!("Output of {name}")));
            } else {
                figures
                    .push((jpeg, format!("Error, up to {}, of {name}", format::number(accuracy.largest()))));
            }
        }
    }
    let figure = |(jpeg, caption): &(&String, String)| {
        format!(
            "<figure><img alt=\"{0}\" src=\"data:image/jpeg;base64,{1}\"><figcaption>{0}</figcaption></figure>",
            escaped(caption),
            escaped(jpeg)
        )
    };
    figures.iter().map(figure).collect()
}
