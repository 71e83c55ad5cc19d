//! OpenEXR files that have no plain R, G and B: a renderer's layers, greys and single channels.

use std::path::Path;

use exr::prelude::{AnyChannel, FlatSamples};

use crate::data::{Picture, Size};
use crate::memory;

type Channel = AnyChannel<FlatSamples>;

/// Nothing if the file cannot be read.
pub fn read(path: &Path) -> Option<Picture> {
    let header = exr::meta::MetaData::read_from_file(path, false).ok()?.headers.into_iter().next()?;
    let size = Size::new(header.layer_size.width(), header.layer_size.height()).ok()?;
    if size.pixels() * header.channels.list.len() > 8 * Size::MAX_PIXELS {
        return None;
    }
    memory::insist_on(4 * size.pixels() * header.channels.list.len());
    let image = exr::prelude::read_first_flat_layer_from_file(path).ok()?;
    let all = &image.layer_data.channel_data.list;
    let chosen = choose(all)?;
    let mut values = vec![0.0; size.pixels() * chosen.len()];
    for (index, channel) in chosen.iter().enumerate() {
        let places = values.iter_mut().skip(index).step_by(chosen.len());
        places.zip(channel.sample_data.values_as_f32()).for_each(|(out, value)| *out = value);
    }
    let names: Vec<String> = chosen.iter().map(|channel| channel.name.to_string()).collect();
    let others = all.len() - chosen.len();
    let remark = match others {
        0 => names[0].contains('.').then(|| format!("the channels read are {}", names.join(", "))),
        _ => Some(format!("the channels read are {}, leaving out {others} more", names.join(", "))),
    };
    Some(Picture::of_light(size, chosen.len(), &values).ok()?.with_remark(remark))
}

/// A layer's colours, else a layer's grey, each with its alpha; else the first channel.
fn choose(all: &[Channel]) -> Option<Vec<&Channel>> {
    let named = |name: String| all.iter().find(|channel| channel.name.to_string() == name);
    let layer_of = |name: String| name[..name.rfind('.').map_or(0, |dot| dot + 1)].into();
    let mut layers: Vec<String> = all.iter().map(|channel| layer_of(channel.name.to_string())).collect();
    // Blender sorts the finished picture among its passes, and calls it this.
    layers.sort_by_key(|layer| !(layer.is_empty() || layer.ends_with("Combined.")));
    let of_a_layer = |parts: &[&str]| {
        layers.iter().find_map(|layer| {
            let colours = parts.iter().map(|part| named(format!("{layer}{part}")));
            let mut channels = colours.collect::<Option<Vec<_>>>()?;
            channels.extend(named(format!("{layer}A")));
            Some(channels)
        })
    };
    of_a_layer(&["R", "G", "B"]).or_else(|| of_a_layer(&["Y"])).or(Some(vec![all.first()?]))
}
