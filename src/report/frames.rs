//! The tables of errors over several frames: each measure's mean, and its worst with where that is.

use super::table::Table;
use crate::compare::{Accuracy, Metric};

/// The two tables, of those variants that have any error. There are none for a single frame.
pub fn tables<'a>(variants: impl Iterator<Item = (&'a str, &'a Accuracy)>) -> Vec<Table> {
    let variants: Vec<_> =
        variants.filter(|(_, accuracy)| accuracy.mean_rmse.is_some() && accuracy.differing > 0).collect();
    let table = |title: &str, cell: &dyn Fn(Metric, &Accuracy) -> Option<String>| {
        let mut table = Table::new(&[title]);
        table.header.extend(
            Metric::ALL
                .map(|metric| if metric == Metric::MaxError { "max error" } else { metric.name() }.into()),
        );
        for &(label, accuracy) in &variants {
            let cells = Metric::ALL.map(|metric| cell(metric, accuracy).unwrap_or_default());
            table.rows.push([label.into()].into_iter().chain(cells).collect());
        }
        table.without_empty_columns()
    };
    if variants.is_empty() {
        return Vec::new();
    }
    let mean = table("mean of the frames", &|metric, accuracy| {
        let exact = accuracy.exact_frames.filter(|&count| metric == Metric::Psnr && count > 0);
        let exact = exact.map(|count| format!(" with {count} exact")).unwrap_or_default();
        let mean = metric.mean_of(accuracy)?;
        // A limit is judged by the worst, which is rounded down. A mean is rounded as papers round it.
        Some(if metric == Metric::Ssim { format!("{mean:.4}") } else { figure(metric, mean) + &exact })
    });
    let worst = table("worst frame", &|metric, accuracy| {
        Some(figure(metric, metric.of(accuracy)?) + &accuracy.where_worst(metric))
    });
    vec![mean, Table { is_prose: true, ..worst }]
}

/// PSNR has the two decimals that papers give.
fn figure(metric: Metric, value: f64) -> String {
    if metric == Metric::Psnr && value.is_finite() { format!("{value:.2} dB") } else { metric.text(value) }
}
