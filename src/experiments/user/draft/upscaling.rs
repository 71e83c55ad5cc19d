//! A job for upscalers: each frame is shrunk, and is the right answer for what they make of that.

use super::{Draft, guess};
use crate::runtime::launch::interface::Interface;

const SHRINK: &str = include_str!("../../../../examples/upscale/shrink.wgsl");

impl Draft {
    /// Returns false, having done nothing, unless one of the kernels shows that it enlarges its picture.
    pub(super) fn take_upscalers(&mut self, interfaces: &[Option<Interface>]) -> bool {
        let upscalers = interfaces.iter().flatten().filter(|interface| interface.scale.is_some());
        let Some(scale) = upscalers.clone().filter_map(|interface| interface.scale).max() else {
            return false;
        };
        let mut kinds =
            upscalers.flat_map(|interface| &interface.resources).filter_map(|resource| resource.kind);
        let [frame, small, large] = match kinds.any(|kind| kind.channels == 1) {
            true => ["luma-u8", "u8", "\"u8\""],
            false => ["rgb-u8", "rgba-u8", "\"rgb-u8\", judge = \"luma\""],
        };
        self.truth = Some(("photo".into(), format!("\"{frame}\"")));
        let shape = format!("[\"height / {scale}\", \"width / {scale}\"]");
        let small = format!("{{ type = \"{small}\", shape = {shape}, made_by = \"shrink.wgsl\" }}");
        self.inputs.push(("small".into(), guess(&small, &format!("they enlarge by {scale}"))));
        self.outputs.push(("large".into(), format!("{{ type = {large}, margin = {scale} }}")));
        self.size = format!("\n[size]\nleast = {}\nmultiple = {scale}\n", 4 * scale);
        self.files.push(("shrink.wgsl".into(), SHRINK.into()));
        true
    }
}
