//! What a fragment shader needs besides its bindings: a vertex stage that covers its target, and the targets themselves.

use wgpu::naga::{
    self, ArraySize, Expression, Function, FunctionResult, Handle, Literal, Module, Scalar, ScalarKind,
    ShaderStage, Span, Statement, Type, TypeInner, VectorSize,
};

use super::source::Language;
use super::{Shader, libretro};
use crate::error::{Result, invalid};

/// One triangle that covers the target. `uv` runs from 0 at the first row and column to 1 past the last.
const COVER: &str = "struct Corner { @builtin(position) position: vec4f, FIELDS }
@vertex fn cover(@builtin(vertex_index) index: u32) -> Corner {
    let uv = vec2f(f32(index & 1u), f32(index >> 1u)) * 2.0;
    return Corner(vec4f(2.0 * uv.x - 1.0, 1.0 - 2.0 * uv.y, 0.0, 1.0), VALUES);
}";
const MOST_VERTICES: u32 = 4096;

pub struct Drawing {
    pub vertex: Vertex,
    /// Four are a strip, and any other number a list of triangles.
    pub vertices: u32,
    pub targets: Vec<Slot>,
}

pub enum Vertex {
    /// The index of an entry point of the same module.
    Own(usize),
    /// WGSL.
    Ours(String),
}

/// A value that goes into or out of a stage.
pub struct Slot {
    pub location: u32,
    pub name: Option<String>,
    pub kind: ScalarKind,
    pub components: usize,
}

impl Slot {
    /// The names by which a manifest may bind a target.
    pub fn names(&self) -> Vec<String> {
        let usual = if self.location == 0 { "target".into() } else { format!("target{}", self.location) };
        [usual].into_iter().chain(self.name.clone()).collect()
    }
}

fn slots(
    module: &Module,
    name: &Option<String>,
    of: Handle<Type>,
    binding: &Option<naga::Binding>,
) -> Vec<Slot> {
    match (binding, &module.types[of].inner) {
        (Some(naga::Binding::Location { location, .. }), inner) => {
            let components = if let TypeInner::Vector { size, .. } = inner { *size as usize } else { 1 };
            let kind = inner.scalar_kind().unwrap_or(ScalarKind::Float);
            vec![Slot { location: *location, name: name.clone(), kind, components }]
        }
        (None, TypeInner::Struct { members, .. }) => members
            .iter()
            .flat_map(|member| slots(module, &member.name, member.ty, &member.binding))
            .collect(),
        _ => Vec::new(),
    }
}

fn inputs(module: &Module, function: &Function) -> Vec<Slot> {
    function
        .arguments
        .iter()
        .flat_map(|argument| slots(module, &argument.name, argument.ty, &argument.binding))
        .collect()
}

pub fn outputs(module: &Module, function: &Function) -> Vec<Slot> {
    function.result.iter().flat_map(|result| slots(module, &None, result.ty, &result.binding)).collect()
}

impl Drawing {
    /// Nothing for a compute shader's entry point.
    pub fn of(shader: &Shader, entry: usize, stated_vertices: Option<u32>) -> Result<Option<Self>> {
        let module = &shader.module;
        let naga::EntryPoint { stage, function, name, .. } = &module.entry_points[entry];
        let place = || shader.place_of_word(name);
        let wanted = inputs(module, function);
        let fits = |(_, vertex): &(usize, &naga::EntryPoint)| {
            let given = outputs(module, &vertex.function);
            inputs(module, &vertex.function).is_empty()
                && wanted.iter().all(|input| given.iter().any(|output| output.location == input.location))
        };
        let own =
            shader.entries_of(ShaderStage::Vertex).find(fits).filter(|_| *stage == ShaderStage::Fragment);
        if stated_vertices.is_some_and(|count| own.is_none() || !(3..=MOST_VERTICES).contains(&count)) {
            return Err(invalid!(
                "{}: `vertices` is from 3 to {MOST_VERTICES}, and is for a vertex shader of the file's own that needs no buffer",
                place()
            ));
        }
        if *stage != ShaderStage::Fragment {
            return Ok(None);
        }
        let (vertex, vertices) = match own {
            Some((index, own)) => {
                (Vertex::Own(index), stated_vertices.unwrap_or_else(|| corners(shader, index, own)))
            }
            None => (Vertex::Ours(cover(&wanted).map_err(|cause| cause.about(&place()))?), 3),
        };
        let targets = outputs(module, function);
        if targets.is_empty() {
            return Err(invalid!("{}: the fragment shader `{name}` gives no colour", place()));
        }
        Ok(Some(Self { vertex, vertices, targets }))
    }
}

/// How many vertices a vertex shader is for: as many as its table of corners has, or else three.
fn corners(shader: &Shader, index: usize, entry: &naga::EntryPoint) -> u32 {
    if shader.source.language == Language::Libretro {
        return libretro::VERTICES;
    }
    let (info, types) = (shader.info.get_entry_point(index), &shader.module.types);
    let length = |(handle, _): (Handle<Expression>, _)| {
        let inner = info[handle].ty.inner_with(types);
        let inner = if let TypeInner::Pointer { base, .. } = inner { &types[*base].inner } else { inner };
        if let TypeInner::Array { size: ArraySize::Constant(length), .. } = inner {
            Some(length.get())
        } else {
            None
        }
    };
    let lengths = entry.function.expressions.iter().filter_map(length);
    lengths.filter(|length| [4, 6].contains(length)).max().unwrap_or(3)
}

/// A lone `vec2` gets the texture coordinate, and a vertex colour is white.
fn cover(wanted: &[Slot]) -> Result<String> {
    let is_lone = wanted.iter().filter(|slot| slot.components == 2).count() == 1;
    let (mut fields, mut values) = (String::new(), String::new());
    for Slot { location, name, kind, components } in wanted {
        let name = name.clone().unwrap_or_else(|| format!("location {location}"));
        let is_a_colour = ["color", "colour", "tint"].iter().any(|word| name.to_lowercase().contains(word));
        values += &match (kind, components) {
            (ScalarKind::Float, 2) if is_lone => "uv,".into(),
            (ScalarKind::Float, 3 | 4) if is_a_colour => format!("vec{components}f(1.0),"),
            (ScalarKind::Float, 2) => {
                return Err(invalid!(
                    "it has several vec2 inputs, `{name}` among them; without a vertex shader in its file, a fragment shader gets only one, which is its texture coordinate"
                ));
            }
            _ => {
                return Err(invalid!(
                    "its input `{name}` would come from a vertex buffer; without one, a fragment shader gets one vec2, which is its texture coordinate, and a white colour"
                ));
            }
        };
        fields += &format!("@location({location}) at_{location}: vec{components}f,");
    }
    Ok(COVER.replace("FIELDS", &fields).replace("VALUES", &values))
}

/// Wraps each fragment shader that gives three channels in one that adds an alpha of 1, since no target has three.
pub fn with_alpha(mut module: Module) -> Module {
    const NOWHERE: Span = Span::UNDEFINED;
    let vector = |size| TypeInner::Vector { size, scalar: Scalar::F32 };
    for entry in module.entry_points.iter_mut().filter(|entry| entry.stage == ShaderStage::Fragment) {
        let gives_three = |result: &FunctionResult| module.types[result.ty].inner == vector(VectorSize::Tri);
        let Some(result) = entry.function.result.clone().filter(gives_three) else { continue };
        let ty = module.types.insert(Type { name: None, inner: vector(VectorSize::Quad) }, NOWHERE);
        let mut inner = std::mem::take(&mut entry.function);
        let outer = &mut entry.function;
        (outer.name, outer.arguments) = (inner.name.take(), inner.arguments.clone());
        outer.result = Some(FunctionResult { ty, binding: result.binding });
        inner.result = Some(FunctionResult { ty: result.ty, binding: None });
        inner.arguments.iter_mut().for_each(|argument| argument.binding = None);
        let count = inner.arguments.len() as u32;
        let function = module.functions.append(inner, NOWHERE);
        let mut add = |expression| outer.expressions.append(expression, NOWHERE);
        let arguments = (0..count).map(|index| add(Expression::FunctionArgument(index))).collect();
        let components =
            vec![add(Expression::CallResult(function)), add(Expression::Literal(Literal::F32(1.0)))];
        let call = Statement::Call { function, arguments, result: Some(components[0]) };
        let whole = add(Expression::Compose { ty, components });
        let emit = Statement::Emit(naga::Range::new_from_bounds(whole, whole));
        outer.body = vec![call, emit, Statement::Return { value: Some(whole) }].into();
    }
    module
}
