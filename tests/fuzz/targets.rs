//! The project's own parsers, each with the code that first uses what it read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use kernelscope::data::{Size, npy};
use kernelscope::engine::loaded::LoadedVariant;
use kernelscope::engine::sweep;
use kernelscope::experiments::user;
use kernelscope::report::{Format, command, regression};
use kernelscope::runtime::launch;
use kernelscope::runtime::wgpu::{self, Shader};
use kernelscope::service::Setup;
use kernelscope::service::far::{link, wire};
use kernelscope::service::{Event, Reply, Report};
use kernelscope::source::camera::{Buffer, Encoding, Layout};
use kernelscope::source::{Reader, Source};
use kernelscope::ui::Document;
use kernelscope::variant::VariantSpec;
use kernelscope::{Params, Registry, Result};

/// Takes an input and a scratch folder. It may refuse the input, but never panic.
pub type Target = fn(&[u8], &Path) -> Result<()>;

pub const ALL: [(&str, Target); 6] = [
    ("answers", answers),
    ("flags", flags),
    ("frames", frames),
    ("result", result),
    ("shader", shader),
    ("toml", toml),
];

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::built_in);

fn saved(bytes: &[u8], path: PathBuf) -> PathBuf {
    std::fs::write(&path, bytes).unwrap();
    path
}

/// All that another machine says, from its banner on.
fn answers(mut bytes: &[u8], _: &Path) -> Result<()> {
    wire::read_hello(&mut bytes)?;
    while let Some(answer) = wire::read_answer(&mut bytes, || 1 << 20)? {
        let _ = serde_json::from_value::<Event>(answer.fields.clone());
        let _ = link::reply_in::<wire::Round>(answer.fields.clone());
        if let Ok(Reply::Bench(report)) = link::reply_in(answer.fields).and_then(Reply::vetted) {
            let whole = Report::across(["a", "b"].map(|name| (name.into(), Ok(report.clone()))));
            Format::Html.render(&[whole])?;
        }
    }
    Ok(())
}

/// One line each: an experiment, a variant, a size, a source, a parameter and sweeps.
fn flags(bytes: &[u8], _: &Path) -> Result<()> {
    let text = String::from_utf8_lossy(bytes);
    let mut lines = text.lines();
    let [name, variant, size, source, set] = [(); 5].map(|()| lines.next().unwrap_or_default());
    let experiments = REGISTRY.experiments();
    let experiment = experiments.iter().find(|known| known.name == name).unwrap_or(&experiments[0]);
    // A path would be opened, and a library run.
    if VariantSpec::parse(variant).file().is_none() {
        let _ = LoadedVariant::resolve(experiment, variant);
    }
    let source = Source::parse(source.as_ref());
    assert_eq!(Source::parse(&source.argument()), source);
    let (key, value) = set.split_once('=').unwrap_or_default();
    let params = Params::default().with(key, value);
    let frame = Reader::open(&Source::Scene("noise".into()), "3x2".parse().ok())?.frame(0)?;
    let _ = experiment.task_for(&frame, &params, &[]);
    let setup =
        Setup { variants: vec![variant.into()], size: size.parse().ok(), source, params, ..Setup::default() };
    command::window(experiment, &setup);
    sweep::points(experiment, &Default::default(), &lines.map(str::parse).collect::<Result<Vec<_>>>()?)
        .map(drop)
}

/// A `.npy` file, a camera's buffer after three bytes of mode, or any other file of frames.
fn frames(bytes: &[u8], folder: &Path) -> Result<()> {
    use Encoding::*;
    match bytes {
        [0x93, ..] => npy::read(&saved(bytes, folder.join("array"))).map(drop),
        [b'c', width, height, encoding, buffer @ ..] => {
            let stride = isize::from(encoding.cast_signed() / 9) * isize::from(*width);
            let encoding = [Yuyv, Nv12, Mjpeg, Rgb, Bgr, Grey, Uyvy, I420, Bgrx][usize::from(encoding % 9)];
            let layout =
                Layout { stride, ..Layout::plain(Size::new((*width).into(), (*height).into())?, encoding) };
            Buffer { layout, bytes: buffer.into() }.decode().map(drop)
        }
        _ => {
            let mut reader =
                Reader::open(&Source::Path(saved(bytes, folder.join("frames"))), "9x5".parse().ok())?;
            [0, 1, 0].into_iter().try_for_each(|index| reader.poll(index).map(drop))
        }
    }
}

fn result(bytes: &[u8], folder: &Path) -> Result<()> {
    let report = Report::read(&saved(bytes, folder.join("result.json")))?;
    for format in [Format::Html, Format::Markdown, Format::Csv] {
        format.render(&[report.clone(), report.clone()])?;
    }
    regression::compare(&report, &report, 0.1).map(|comparison| _ = comparison.table.text())
}

fn shader(bytes: &[u8], _: &Path) -> Result<()> {
    let header = Shader::parse(wgpu::Source::wgsl("a.wgsl", &String::from_utf8_lossy(bytes)), "")?.header;
    let names = BTreeMap::from([("width".into(), 33.0), ("height".into(), 1e9)]);
    let declarations = header.passes.iter().chain(&header.scratch).chain(&header.textures);
    declarations.flat_map(|line| &line.sizes).try_for_each(|size| launch::evaluate(size, &names).map(drop))
}

/// A set-up or an experiment's manifest.
fn toml(bytes: &[u8], folder: &Path) -> Result<()> {
    saved(b"@compute @workgroup_size(1) fn main() {}", folder.join("a.wgsl"));
    let path = saved(bytes, folder.join(user::MANIFEST));
    if let Ok(document) = Document::read(&path) {
        document.steps.iter().for_each(|step| _ = command::window(&REGISTRY.experiments()[0], &step.race));
        return document.write(&path).map(|()| _ = Document::read(&path).expect("what was saved opens"));
    }
    let experiment = user::load(&path, false)?;
    let frame = Reader::open(&Source::Scene("noise".into()), "3x2".parse().ok())?.frame(0)?;
    experiment.task_for(&frame, &Params::default(), &[]).map(drop)
}
