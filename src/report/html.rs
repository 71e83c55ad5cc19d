//! One page that needs nothing else: no script, and no file beside it.

use html_escape::encode_quoted_attribute as escaped;

use super::document::Block;
use super::table::Table;
use super::{bars, by_frame, charts, pictures};

pub fn page(blocks: &[Block]) -> String {
    let body: String = blocks.iter().enumerate().map(set).collect();
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\
         <title>kernelscope report</title><style>{}{}</style></head>\n<body><main><h1>kernelscope report</h1>\n{body}</main></body></html>\n",
        include_str!("../../assets/report.css"),
        pictures::wipe_styles()
    )
}

fn grid(charts: &str) -> String {
    if charts.is_empty() { String::new() } else { format!("<div class=\"charts\">{charts}</div>\n") }
}

fn set((place, block): (usize, &Block)) -> String {
    match block {
        Block::Heading(text) => format!("<h2>{}</h2>\n", escaped(text)),
        Block::Verdict(text) => format!("<p class=\"verdict\">{}</p>\n", escaped(text)),
        Block::Caveat(text) => format!("<p class=\"caveat\">{}</p>\n", escaped(text)),
        Block::Text(text) => format!("<p>{}</p>\n", escaped(text)),
        Block::List(items) => {
            let items: String = items.iter().map(|item| format!("<li>{}</li>", escaped(item))).collect();
            format!("<ul>{items}</ul>\n")
        }
        Block::Table(cells) | Block::Brief(cells) => table(cells),
        Block::Command(lines) => format!("<pre>{}</pre>\n", escaped(&lines.join("\n"))),
        Block::Bars(rows) => bars::times(rows),
        Block::Charts(rows) => grid(&(charts::speed_against_error(rows) + &by_frame::charts(rows))),
        Block::Roofline(rows) => grid(&charts::roofline(rows)),
        Block::Sweep(races, series) => grid(&charts::sweep(races, series)),
        Block::Pictures(rows) => pictures::of(rows, place),
        Block::Picture(jpeg, caption) => {
            format!(
                "<div class=\"pictures\">{}</div>\n",
                pictures::figure(&pictures::image("jpeg", jpeg, caption), caption)
            )
        }
        Block::Trials(trials) => bars::trials(trials),
        Block::Folded(title, blocks) => {
            let inside: String = blocks.iter().map(|block| set((place, block))).collect();
            format!("<details><summary>{}</summary>{inside}</details>\n", escaped(title))
        }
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
