//! The window's flags, and what they open it on.

use std::ffi::OsString;

use clap::Args;

use super::input::Input;
use crate::error::{Result, invalid};
use crate::experiments::Registry;
use crate::service::far::place::Place;
use crate::setup::{self, Setup};
use crate::source::Source;
use crate::ui::Launch;
use crate::variant::VariantSpec;

#[derive(Args)]
pub struct Window {
    /// An image, a folder, a video, camera[:N or :NAME], scene:NAME, or a saved set-up (.toml)
    #[arg(value_name = "SOURCE", conflicts_with = "source")]
    opened: Option<OsString>,
    /// An experiment's name, or the path of your own
    #[arg(long)]
    experiment: Option<String>,
    /// Names or files, the baseline first
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    variants: Vec<String>,
    /// Start the tour, in full screen
    #[arg(long)]
    tour: bool,
    /// Move on by itself, once each of the tour's answers has been shown this long
    #[arg(long, value_name = "S", requires = "tour", value_parser = super::args::seconds)]
    advance: Option<f64>,
    /// Record the window as .mp4, .mov, .mkv, .webm or .gif; with --advance, close it when the tour ends
    #[arg(long, value_name = "FILE")]
    record: Option<std::path::PathBuf>,
    /// Serve profiler data to puffin_viewer on 127.0.0.1:8585
    #[arg(long)]
    serve_puffin: bool,
    /// Run the race on another machine: ssh:HOST or exec:COMMAND. The window lists any further ones
    #[arg(long, value_name = "MACHINE")]
    on: Vec<Place>,
    #[command(flatten)]
    input: Input,
}

impl Window {
    /// Mistakes in names and values are refused here. A source that fails is shown in the window.
    pub fn launch(self, registry: &Registry) -> Result<Launch> {
        let mut setup = self.input.setup(self.experiment.as_deref().unwrap_or_default(), self.variants)?;
        if let Some(path) = &self.record {
            crate::ui::vet_recording(path)?;
        }
        let mut file = None;
        match self.opened.as_deref().map(Source::parse) {
            Some(Source::Path(path)) if Launch::is_document(&path) => file = Some(path),
            Some(source) => setup.source = source,
            None => {}
        }
        let is_plain = setup == Setup::default() && (self.opened.is_none() || file.is_some());
        if !is_plain && file.is_some() {
            return Err(invalid!(
                "a saved set-up brings its own settings; open it without other flags, or give a folder as --experiment"
            ));
        }
        if !is_plain {
            let experiment = match &self.experiment {
                Some(name) => registry.find(name)?,
                None => registry.matching(&setup.variants, &setup.params)?.swap_remove(0),
            };
            setup.params = setup.params.typed(&experiment.params)?;
            for name in VariantSpec::names_among(&setup.variants) {
                experiment.variant(name)?;
            }
            setup.hardware.thread_count()?;
            setup.size = setup.size.or(setup::frame_size(&experiment, &setup.read_inputs(&experiment)?)?);
            setup.experiment = experiment.address();
        }
        Ok(Launch {
            setup: (!is_plain).then_some(setup),
            file,
            tour: self.tour,
            advance: self.advance.map(std::time::Duration::from_secs_f64),
            record: self.record,
            machines: self.on,
            serve_puffin: self.serve_puffin,
            ..Launch::for_this_user()
        })
    }
}
