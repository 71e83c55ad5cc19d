//! Stubs in C and in OpenCL C, which get the arrays as they are.

use super::{Number, Outline, SUMMARY, Slot, indented};
use crate::data::DType;

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    C,
    OpenCl,
}

impl Dialect {
    fn element(self, slot: &Slot) -> &'static str {
        let names = match slot.dtype {
            DType::U8 => ["uint8_t", "uchar"],
            DType::U16 => ["uint16_t", "ushort"],
            DType::U32 => ["uint32_t", "uint"],
            DType::I32 => ["int32_t", "int"],
            DType::F16 => ["_Float16", "half"],
            DType::F32 => ["float", "float"],
        };
        names[self as usize]
    }

    /// OpenCL reads and writes halves only through functions.
    fn read(self, slot: &Slot, pointer: &str, index: &str) -> String {
        match (self, slot.dtype) {
            (Self::OpenCl, DType::F16) => format!("vload_half({index}, {pointer})"),
            _ => format!("{pointer}[{index}]"),
        }
    }

    fn write(self, slot: &Slot, pointer: &str, index: &str, value: &str) -> String {
        match (self, slot.dtype) {
            (Self::OpenCl, DType::F16) => format!("vstore_half((float)({value}), {index}, {pointer});"),
            _ => format!("{pointer}[{index}] = {value};"),
        }
    }

    /// The statements that copy the pixel at `from` to the one at `to`.
    fn copy(self, source: &Slot, output: &Slot) -> Vec<String> {
        let value = |channel: usize| {
            let Some(own) = source.channel_for(channel) else { return output.white().to_string() };
            let value = self.read(source, "from", &own.to_string());
            match output.scale_from(source) {
                None => value,
                Some([1, own_white]) => format!("{value} / {own_white}.0f"),
                Some([white, 1]) => {
                    format!("({value} < 0 ? 0 : {value} > 1 ? 1 : {value}) * {white}.0f + 0.5f")
                }
                Some([white, own_white]) => format!("{value} * ({white}.0f / {own_white}) + 0.5f"),
            }
        };
        (0..output.channels())
            .map(|channel| self.write(output, "to", &channel.to_string(), &value(channel)))
            .collect()
    }
}

/// Where the pixel at `row` and `column` of the output starts in the `source`. Each size is `[height, width]`.
fn offset(source: &Slot, output: &Slot, stride: &str, [own, other]: [[String; 2]; 2]) -> String {
    let [row, column] =
        [(0, "row"), (1, "column")].map(|(axis, name)| match source.shape[..2] == output.shape[..2] {
            true => name.into(),
            false => format!("{name} * {} / {}", own[axis], other[axis]),
        });
    format!("{row} * {stride} + {column}{}", times_channels(source))
}

fn times_channels(slot: &Slot) -> String {
    if slot.channels() > 1 { format!(" * {}", slot.channels()) } else { String::new() }
}

pub fn c(job: &Outline) -> String {
    let fetch = |slot: &Slot, kind: &str, function: &str| {
        format!("{kind} *{} = {function}(job, \"{}\"); /* {} */", slot.variable, slot.name, slot.about())
    };
    let inputs = job.inputs.iter().map(|input| fetch(input, "const ks_array", "ks_input"));
    let outputs = job.outputs.iter().map(|output| fetch(output, "ks_array", "ks_output"));
    let params = job.params.iter().map(|(name, kind)| {
        let kind = match kind {
            Number::Whole => "int",
            Number::Real => "float",
            Number::Colour => "uint32_t",
        };
        format!("const {kind} {name} = ks_number(job, \"{name}\");")
    });
    let declarations = indented(1, inputs.chain(outputs).chain(params));
    let body = indented(1, job.outputs.iter().flat_map(|output| c_lines(job.source_of(output), output)));
    format!(
        "//! summary {SUMMARY}\n#include \"kernelscope.h\"\n\n\
         uint32_t kernelscope_abi_version(void) {{ return KERNELSCOPE_ABI_VERSION; }}\n\n\
         int32_t kernelscope_run(ks_job *job) {{\n{declarations}\n{body}    return 0;\n}}\n"
    )
}

fn c_lines(source: Option<&Slot>, output: &Slot) -> Vec<String> {
    let (to, own) = (&output.variable, Dialect::C.element(output));
    if output.is_list {
        return vec![format!("{to}->shape[0] = 0; /* The rows that were written. */")];
    }
    let Some(source @ Slot { variable: from, .. }) = source else {
        return vec![format!(
            "memset({to}->data, 0, {to}->shape[0] * {to}->row_stride * {});",
            output.dtype.size()
        )];
    };
    let sizes = [from, to].map(|array| [0, 1].map(|axis| format!("{array}->shape[{axis}]")));
    let offset = offset(source, output, &format!("{from}->row_stride"), sizes);
    let other = Dialect::C.element(source);
    let mut lines = vec![
        format!("for (uint64_t row = 0; row < {to}->shape[0]; row++) {{"),
        format!("    for (uint64_t column = 0; column < {to}->shape[1]; column++) {{"),
        format!("        const {other} *from = (const {other} *){from}->data + {offset};"),
        format!(
            "        {own} *to = ({own} *){to}->data + row * {to}->row_stride + column{};",
            times_channels(output)
        ),
    ];
    lines.extend(Dialect::C.copy(source, output).into_iter().map(|line| format!("        {line}")));
    lines.extend(["    }".into(), "}".into()]);
    lines
}

pub fn opencl(job: &Outline) -> String {
    let pointer = |slot: &Slot, access: &str| {
        format!("__global {access}{} *{}", Dialect::OpenCl.element(slot), slot.variable)
    };
    let mut arguments: Vec<_> = job.inputs.iter().map(|input| pointer(input, "const ")).collect();
    arguments.extend(job.outputs.iter().map(|output| pointer(output, "")));
    arguments.extend(job.has_a_list().then(|| "__global uint *totals".into()));
    let body = indented(1, job.outputs.iter().flat_map(|output| opencl_lines(job, output)));
    let is_used = |name: &&String| {
        body.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == *name)
    };
    arguments.extend(job.constants.keys().filter(is_used).map(|name| format!("int {name}")));
    arguments.extend(job.params.iter().filter(|(name, _)| !is_used(&name)).map(|(name, kind)| match kind {
        Number::Whole => format!("int {name}"),
        Number::Real => format!("float {name}"),
        Number::Colour => format!("uint {name}"),
    }));
    let about = indented(
        0,
        job.inputs.iter().chain(&job.outputs).map(|slot| format!("// {}: {}", slot.variable, slot.about())),
    );
    format!(
        "{}\n{about}__kernel void run(\n    {}\n) {{\n    const int column = get_global_id(0), row = get_global_id(1);\n{body}}}\n",
        job.header(),
        arguments.join(",\n    ")
    )
}

fn opencl_lines(job: &Outline, output: &Slot) -> Vec<String> {
    let to = &output.variable;
    // A built-in job does not name its arrays' sizes, and its pictures have the frame's.
    let extent = |slot: &Slot, word: &str| {
        Some(format!("{}_{word}", slot.name)).filter(|name| job.constants.contains_key(name))
    };
    let size = |slot: &Slot| ["height", "width"].map(|side| extent(slot, side).unwrap_or(side.into()));
    if output.is_list {
        return vec![format!("// To add a row to {to}, take its place from atomic_inc(totals).")];
    }
    let Some(source) = job.source_of(output) else {
        let threads = "get_global_size(0) * get_global_size(1)";
        let length = extent(output, "length").unwrap_or(format!("{threads}{}", times_channels(output)));
        return vec![
            format!(
                "for (int index = row * get_global_size(0) + column; index < {length}; index += {threads})"
            ),
            format!("    {}", Dialect::OpenCl.write(output, to, "index", "0")),
        ];
    };
    let [height, width] = size(output);
    let offset = offset(source, output, &format!("{}_stride", source.name), [size(source), size(output)]);
    let [other, own] = [source, output].map(|slot| Dialect::OpenCl.element(slot));
    let mut lines = vec![
        format!("if (row < {height} && column < {width}) {{"),
        format!("    __global const {other} *from = {} + {offset};", source.variable),
        format!("    __global {own} *to = {to} + (row * {width} + column){};", times_channels(output)),
    ];
    lines.extend(Dialect::OpenCl.copy(source, output).into_iter().map(|line| format!("    {line}")));
    lines.push("}".into());
    lines
}
