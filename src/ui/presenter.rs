//! Readies snapshots for the screen on a thread of its own: uploads their layers, and works out
//! the statistics that the panes ask for, newest selection first.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use twox_hash::XxHash3_64;

use crate::compare::Metric;
use crate::data::Array;
use crate::live::Snapshot;
use crate::mailbox::Mailbox;
use crate::threads::Threads;
use crate::view::perception::{Perceived, perceive};
use crate::view::{Layer, LayerKind, RegionStats, View};

/// While frames play, statistics are refreshed no faster than they can be read.
const ANALYSIS_PERIOD: Duration = Duration::from_millis(400);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub selected: usize,
    pub against: Option<usize>,
    pub region: Option<[Range<usize>; 2]>,
    /// The measure whose map is wanted. That takes a second or so, and is asked for only on a paused frame.
    pub map: Option<Metric>,
    /// The frame itself has a pane.
    pub has_input: bool,
}

#[derive(Clone, Default)]
pub struct Analysis {
    pub selection: Selection,
    pub whole: RegionStats,
    pub region: Option<RegionStats>,
    /// The least and greatest value that the reference shows.
    pub extent: [f32; 2],
    pub map: Option<Map>,
}

#[derive(Clone)]
pub struct Map {
    pub metric: Metric,
    /// The two pictures' digests, so that a paused frame's later rounds need no new map.
    of: [u64; 2],
    /// Nothing if these two have none.
    pub drawn: Option<(Perceived, Arc<wgpu::TextureView>)>,
    pub largest: f32,
}

#[derive(Clone)]
pub struct Presented {
    pub snapshot: Arc<Snapshot>,
    pub analysis: Arc<Analysis>,
    /// Whether the analysis is of this very snapshot.
    pub is_analysed: bool,
    /// The frame itself, while it has a pane.
    pub input: Option<Layer>,
    textures: Vec<(Arc<Array>, Arc<wgpu::TextureView>)>,
}

impl Presented {
    pub fn texture(&self, layer: &Layer) -> Option<&Arc<wgpu::TextureView>> {
        let (_, texture) = self.textures.iter().find(|(texels, _)| Arc::ptr_eq(texels, &layer.texels))?;
        Some(texture)
    }

    pub fn reference(&self) -> &View {
        &self.snapshot.reference.view
    }

    /// A variant's view; for none, the reference's.
    pub fn view(&self, index: Option<usize>) -> Option<&View> {
        index.map_or(Some(self.reference()), |index| self.snapshot.view(index))
    }

    /// Whether the `selected` variant is the reference, and would be compared with itself.
    pub fn is_its_own_baseline(&self, selected: usize, against: Option<usize>) -> bool {
        against.is_none() && self.snapshot.variants.get(selected).is_some_and(|variant| variant.is_reference)
    }

    /// What a variant's difference is taken from. Once the reference has been edited, its own is its last version.
    pub fn baseline(&self, selected: usize, against: Option<usize>) -> Option<&View> {
        let edit =
            self.snapshot.reference.edit.as_ref().filter(|_| self.is_its_own_baseline(selected, against));
        edit.map(|edit| &edit.earlier).or(self.view(against))
    }

    pub fn baseline_label(&self, selected: usize, against: Option<usize>) -> &str {
        let is_edited = self.snapshot.reference.edit.is_some() && self.is_its_own_baseline(selected, against);
        if is_edited { "its last version" } else { self.label(against) }
    }

    /// Whether the outputs on show are vectors or scalars.
    pub fn is_series(&self) -> bool {
        self.reference().shown.kind == LayerKind::Series
    }

    pub fn colour(&self, index: usize) -> egui::Color32 {
        super::theme::series(self.snapshot.colour(index))
    }

    pub fn label(&self, index: Option<usize>) -> &str {
        index
            .and_then(|index| self.snapshot.variants.get(index))
            .map_or(&self.snapshot.reference.name, |variant| &variant.label)
    }
}

pub struct Presenter {
    pub selections: Mailbox<Selection>,
    presented: Mailbox<Presented>,
    queue: Option<wgpu::Queue>,
}

impl Presenter {
    /// The newest that is ready. Its uploads are submitted here, on the window's thread: a
    /// submission from another would make the surface fail to resize.
    pub fn take(&self) -> Option<Presented> {
        // Unsubmitted, the staging memory of frames that are never painted would pile up.
        self.presented.take().inspect(|_| self.queue.iter().for_each(|queue| _ = queue.submit([])))
    }

    pub fn start(
        threads: &Threads,
        snapshots: Mailbox<Snapshot>,
        gpu: Option<(wgpu::Device, wgpu::Queue)>,
        context: egui::Context,
    ) -> Self {
        let queue = gpu.as_ref().map(|(_, queue)| queue.clone());
        let presenter = Self { selections: Mailbox::default(), presented: Mailbox::default(), queue };
        let selections = presenter.selections.clone();
        let outbox = presenter.presented.clone();
        let work = move || {
            let mut uploader = Uploader { gpu, pool: Vec::new() };
            let mut selection = Selection::default();
            let mut current: Option<Presented> = None;
            let mut analysed = (Instant::now(), u64::MAX);
            while !outbox.is_abandoned() {
                let patience = Duration::from_millis(40);
                // Uploading what the window has no time to show would only fill memory.
                if !outbox.is_empty() {
                    std::thread::sleep(if outbox.is_neglected() { patience } else { patience / 20 });
                    continue;
                }
                let arrived =
                    snapshots.wait(patience).map(|snapshot| uploader.present(snapshot, current.take()));
                let has_arrived = arrived.is_some();
                selection = selections.take().unwrap_or(selection);
                current = arrived.or(current);
                let Some(presented) = &mut current else { continue };
                let is_due = !presented.is_analysed
                    && (analysed.0.elapsed() > ANALYSIS_PERIOD
                        || analysed.1 != presented.snapshot.generation);
                if is_due || presented.analysis.selection != selection {
                    let map = uploader.map(presented, &selection);
                    presented.analysis = Arc::new(analyse(presented, &selection, map));
                    presented.is_analysed = true;
                    analysed = (Instant::now(), presented.snapshot.generation);
                } else if !has_arrived {
                    continue;
                }
                if selection.has_input && presented.input.is_none() {
                    let layer = Layer::image(&presented.snapshot.frame.picture.rgba_u8(), 255.0);
                    uploader.add(presented, &layer);
                    presented.input = Some(layer);
                }
                outbox.put(presented.clone());
                context.request_repaint();
            }
        };
        let _ = threads.spawn("presenter", work);
        presenter
    }
}

fn analyse(presented: &Presented, selection: &Selection, map: Option<Map>) -> Analysis {
    puffin::profile_scope!("statistics");
    let pair = presented
        .view(Some(selection.selected))
        .zip(presented.baseline(selection.selected, selection.against));
    let stats = |[xs, ys]: [Range<usize>; 2]| {
        pair.map(|(view, baseline)| RegionStats::of(&view.values, &baseline.values, xs, ys))
    };
    let reference = presented.reference();
    let whole = stats([0..reference.size.width, 0..reference.size.height]).unwrap_or_default();
    Analysis {
        selection: selection.clone(),
        whole,
        region: selection.region.clone().and_then(stats),
        extent: reference.shown.extent(),
        map,
    }
}

struct Uploader {
    gpu: Option<(wgpu::Device, wgpu::Queue)>,
    pool: Vec<Arc<wgpu::TextureView>>,
}

impl Uploader {
    fn present(&mut self, snapshot: Snapshot, last: Option<Presented>) -> Presented {
        puffin::profile_scope!("present");
        let analysis = last.map(|last| last.analysis).unwrap_or_default();
        let mut presented = Presented {
            snapshot: Arc::new(snapshot),
            analysis,
            is_analysed: false,
            input: None,
            textures: Vec::new(),
        };
        let snapshot = Arc::clone(&presented.snapshot);
        let views = (0..snapshot.variants.len())
            .filter_map(|index| snapshot.view(index))
            .chain([&snapshot.reference.view])
            .chain(snapshot.reference.edit.as_ref().map(|edit| &edit.earlier));
        views.flat_map(|view| [&view.shown, &view.values]).for_each(|layer| self.add(&mut presented, layer));
        self.pool.retain(|texture| Arc::strong_count(texture) > 1);
        presented
    }

    fn add(&mut self, presented: &mut Presented, layer: &Layer) {
        if presented.texture(layer).is_none()
            && let Some(texture) = self.upload(layer)
        {
            presented.textures.push((Arc::clone(&layer.texels), texture));
        }
    }

    fn map(&mut self, presented: &Presented, selection: &Selection) -> Option<Map> {
        let metric = selection.map?;
        let got = &presented.view(Some(selection.selected))?.values;
        let want = &presented.baseline(selection.selected, selection.against)?.values;
        let of = [got, want].map(|layer| XxHash3_64::oneshot(layer.texels.bytes()));
        let known = presented.analysis.map.clone().filter(|map| (map.metric, map.of) == (metric, of));
        known.or_else(|| {
            let perceived = perceive(metric, got, want);
            let largest = perceived.as_ref().map_or(1.0, |perceived| perceived.map.extent()[1]);
            let drawn = perceived
                .and_then(|perceived| self.upload(&perceived.map).map(|texture| (perceived, texture)));
            Some(Map { metric, of, drawn, largest })
        })
    }

    fn upload(&mut self, layer: &Layer) -> Option<Arc<wgpu::TextureView>> {
        let (device, queue) = self.gpu.as_ref().filter(|_| layer.kind != LayerKind::Series)?;
        puffin::profile_scope!("send a texture");
        let words = layer.words_per_texel() as u32;
        let format = if words == 1 { wgpu::TextureFormat::R32Uint } else { wgpu::TextureFormat::Rgba32Uint };
        let size = wgpu::Extent3d {
            width: layer.columns() as u32,
            height: layer.rows() as u32,
            depth_or_array_layers: 1,
        };
        if size.width.min(size.height) == 0
            || size.width.max(size.height) > device.limits().max_texture_dimension_2d
        {
            return None;
        }
        let is_reusable = |view: &&Arc<wgpu::TextureView>| {
            Arc::strong_count(view) == 1 && (view.texture().size(), view.texture().format()) == (size, format)
        };
        let texture = self.pool.iter().find(is_reusable).cloned().unwrap_or_else(|| {
            let texture = Arc::new(super::viewer::texture(device, size, format));
            self.pool.push(Arc::clone(&texture));
            texture
        });
        super::viewer::write_texture(queue, &texture, layer.texels.bytes(), 4 * words);
        Some(texture)
    }
}
