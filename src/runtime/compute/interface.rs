//! What a file's kernels show of their arrays and values, for a manifest to be drafted from.

use super::Signature;
use super::program::Program;
use super::signature::{Aliases, Argument, Form};
use super::usage::Usage;
use crate::data::{DType, PixelKind};
use crate::error::Result;
use crate::runtime::launch::Declaration;
use crate::runtime::launch::interface::{self, Entry, Field, Interface, Resource};

pub fn of(program: &Program) -> Result<Interface> {
    let text = &program.files[0];
    let (header, usage, aliases) =
        (program.header(0)?, Usage(text.code()), Aliases::of(text, &program.macros));
    let mut interface = Interface {
        has_passes: !header.passes.is_empty(),
        has_branches: usage.has_branches(),
        ..Interface::default()
    };
    for (index, kernel) in Signature::all_in(text).into_iter().enumerate() {
        let mut arguments = kernel.arguments(&aliases);
        // If a kernel has several arrays and none is const, its input is the first that is not named like an output.
        let mut arrays: Vec<_> = arguments.iter_mut().filter(|argument| argument.is_array()).collect();
        if arrays.len() > 1 && arrays.iter().all(|array| array.may_write) {
            let is_an_output = |name: &str| {
                ["dst", "dest", "out", "odata"].iter().any(|word| name.contains(word)) || name == "od"
            };
            let input = arrays.iter().position(|array| !is_an_output(&array.name.to_lowercase()));
            arrays[input.unwrap_or(0)].may_write = false;
        }
        for Argument { name, form, number, may_write, .. } in arguments {
            let is_named = |line: &Declaration| name.trim_end_matches("_store") == line.name;
            let sampler = format!("{name}_sampler");
            let needs_a_filter = form == Form::Texture && !header.filters.iter().any(is_named);
            if needs_a_filter && interface.resources.iter().all(|known| known.name != sampler) {
                let form = interface::Form::Sampler;
                let kind =
                    (!usage.takes_floats(&name)).then_some(PixelKind { dtype: DType::U8, channels: 1 });
                interface.resources.push(Resource {
                    name: sampler,
                    form,
                    kind,
                    is_written: false,
                    is_scratch: false,
                    users: vec![index],
                });
            }
            let form = match form {
                Form::Pointer => {
                    interface::Form::Buffer { length: None, is_atomic: usage.counts_into(&name) }
                }
                Form::Image | Form::Texture => interface::Form::Texture { format: None },
                Form::Sampler if !header.filters.iter().any(is_named) => interface::Form::Sampler,
                Form::Value if interface.fields.iter().all(|field| field.name != name) => {
                    if let Some(number) = number {
                        let (key, is_float, count) = (name.clone(), number.is_float, number.lanes);
                        interface.fields.push(Field { key, name, is_float, count, columns: None });
                    }
                    continue;
                }
                _ => continue,
            };
            match interface.resources.iter_mut().find(|known| known.name == name) {
                Some(known) => {
                    known.users.push(index);
                    known.is_written |= may_write;
                }
                None => interface.resources.push(Resource {
                    form,
                    kind: number
                        .map(|number| PixelKind { dtype: number.dtype(), channels: number.lanes.min(4) }),
                    is_written: may_write,
                    is_scratch: header.scratch.iter().chain(&header.textures).any(is_named),
                    users: vec![index],
                    name,
                }),
            }
        }
        // The launch covers the frame exactly, so neither the group size nor a flat index matters here.
        interface.entries.push(Entry { name: kernel.name, group: [1; 3], is_flat: false });
    }
    for constant in usage.unset_constants() {
        let Some(number) = constant.element(&aliases).and_then(|element| element.number) else { continue };
        if constant.is_array() {
            interface.resources.push(Resource {
                form: interface::Form::Buffer {
                    length: constant.length(&aliases).or(Some(1)),
                    is_atomic: false,
                },
                kind: Some(PixelKind { dtype: number.dtype(), channels: number.lanes.min(4) }),
                is_written: false,
                is_scratch: false,
                users: vec![0],
                name: constant.name,
            });
        } else {
            let (key, name) = (constant.name.clone(), constant.name);
            interface.fields.push(Field {
                key,
                name,
                is_float: number.is_float,
                count: number.lanes,
                columns: None,
            });
        }
    }
    Ok(interface)
}
