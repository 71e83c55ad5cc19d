//! A form of a shader for `check`, without two favours that hide mistakes in workgroup memory.
//!
//! wgpu zeroes that memory, which only WGSL promises. And a software adapter runs a workgroup's threads
//! in order, which hides a missing barrier. So the entry point is wrapped in another. That one fills the
//! memory with poison unless the shader is WGSL, and numbers the threads from the last to the first.

use wgpu::naga::{
    AddressSpace, ArraySize, Barrier, BinaryOperator, Binding, Block, BuiltIn, Expression, Function,
    FunctionArgument, Handle, Literal, LocalVariable, Module, Scalar, ScalarKind, Span, Statement, Type,
    TypeInner, VectorSize,
};

use crate::data::POISON;

const NOWHERE: Span = Span::UNDEFINED;

pub fn shares_memory(module: &Module) -> bool {
    module.global_variables.iter().any(|(_, variable)| variable.space == AddressSpace::WorkGroup)
}

/// Wraps the entry point as described above. The overrides of `module` must already have been resolved.
pub fn wrapped(mut module: Module, entry: &str, with_poison: bool) -> Module {
    let Some(index) = module.entry_points.iter().position(|point| point.name == entry) else { return module };
    // Shaders count on a subgroup's lanes being threads in rising order.
    let may_reverse = !uses_subgroups(&module);
    let mut inner = std::mem::take(&mut module.entry_points[index].function);
    let function =
        Function { name: inner.name.take(), arguments: inner.arguments.clone(), ..Function::default() };
    let declared_arguments = function.arguments.len();
    for argument in &mut inner.arguments {
        argument.binding = None;
    }
    let inner = module.functions.append(inner, NOWHERE);

    let size = module.entry_points[index].workgroup_size;

    let mut builder = Builder { module: &mut module, function, block: Block::new() };
    let thread = builder.thread_id();
    let last = builder.vector(size.map(|side| side - 1));
    if with_poison {
        builder.poison_shared_memory();
    }
    let reversed = builder.binary(BinaryOperator::Subtract, last, thread);
    let threads = Threads { thread, reversed, count: size.iter().product() };
    let mut arguments = Vec::new();
    for index in 0..declared_arguments {
        let FunctionArgument { ty, binding, .. } = builder.function.arguments[index].clone();
        let value = builder.add(Expression::FunctionArgument(index as u32));
        arguments.push(if may_reverse { builder.renumbered(value, ty, binding, threads) } else { value });
    }
    builder.block.push(Statement::Call { function: inner, arguments, result: None }, NOWHERE);
    module.entry_points[index].function = Function { body: builder.block, ..builder.function };
    module
}

fn uses_subgroups(module: &Module) -> bool {
    use wgpu::naga::valid::{Capabilities, ValidationFlags, Validator};
    let without = !(Capabilities::SUBGROUP | Capabilities::SUBGROUP_BARRIER);
    Validator::new(ValidationFlags::all(), without).validate(module).is_err()
}

#[derive(Clone, Copy)]
struct Threads {
    /// The local id that the device gives the thread.
    thread: Handle<Expression>,
    /// The local id that the shader is to see.
    reversed: Handle<Expression>,
    count: u32,
}

struct Builder<'a> {
    module: &'a mut Module,
    function: Function,
    /// The block to which new statements are added.
    block: Block,
}

impl Builder<'_> {
    fn add(&mut self, expression: Expression) -> Handle<Expression> {
        let is_emitted = !expression.needs_pre_emit();
        let before = self.function.expressions.len();
        let handle = self.function.expressions.append(expression, NOWHERE);
        if is_emitted {
            self.block.push(Statement::Emit(self.function.expressions.range_from(before)), NOWHERE);
        }
        handle
    }

    fn binary(
        &mut self,
        op: BinaryOperator,
        left: Handle<Expression>,
        right: Handle<Expression>,
    ) -> Handle<Expression> {
        self.add(Expression::Binary { op, left, right })
    }

    fn number(&mut self, value: u32) -> Handle<Expression> {
        self.add(Expression::Literal(Literal::U32(value)))
    }

    fn type_of(&mut self, inner: TypeInner) -> Handle<Type> {
        self.module.types.insert(Type { name: None, inner }, NOWHERE)
    }

    fn vector_type(&mut self) -> Handle<Type> {
        self.type_of(TypeInner::Vector { size: VectorSize::Tri, scalar: Scalar::U32 })
    }

    fn vector(&mut self, values: [u32; 3]) -> Handle<Expression> {
        let (ty, components) = (self.vector_type(), values.map(|value| self.number(value)).into());
        self.add(Expression::Compose { ty, components })
    }

    /// The local id, which is added to the arguments if the shader does not ask for it.
    fn thread_id(&mut self) -> Handle<Expression> {
        let binding = Some(Binding::BuiltIn(BuiltIn::LocalInvocationId));
        for (index, argument) in (0..).zip(self.function.arguments.clone()) {
            if let TypeInner::Struct { members, .. } = &self.module.types[argument.ty].inner
                && let Some(member) = members.iter().position(|member| member.binding == binding)
            {
                let base = self.add(Expression::FunctionArgument(index));
                return self.add(Expression::AccessIndex { base, index: member as u32 });
            }
            if argument.binding == binding {
                return self.add(Expression::FunctionArgument(index));
            }
        }
        let ty = self.vector_type();
        self.function.arguments.push(FunctionArgument { name: None, ty, binding });
        self.add(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// An argument as the thread at the other end of the workgroup would get it.
    fn renumbered(
        &mut self,
        value: Handle<Expression>,
        ty: Handle<Type>,
        binding: Option<Binding>,
        threads: Threads,
    ) -> Handle<Expression> {
        match (binding, self.module.types[ty].inner.clone()) {
            (Some(Binding::BuiltIn(BuiltIn::LocalInvocationId)), _) => threads.reversed,
            (Some(Binding::BuiltIn(BuiltIn::GlobalInvocationId)), _) => {
                let corner = self.binary(BinaryOperator::Subtract, value, threads.thread);
                self.binary(BinaryOperator::Add, corner, threads.reversed)
            }
            (Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex)), _) => {
                let last = self.number(threads.count - 1);
                self.binary(BinaryOperator::Subtract, last, value)
            }
            (None, TypeInner::Struct { members, .. }) => {
                let mut components = Vec::new();
                for (index, member) in (0..).zip(members) {
                    let field = self.add(Expression::AccessIndex { base: value, index });
                    components.push(self.renumbered(field, member.ty, member.binding, threads));
                }
                self.add(Expression::Compose { ty, components })
            }
            _ => value,
        }
    }

    /// The first thread poisons every workgroup variable that has no initial value, and the others wait for it.
    fn poison_shared_memory(&mut self) {
        let thread = self.thread_id();
        let first = self.vector([0; 3]);
        let argument = self.binary(BinaryOperator::Equal, thread, first);
        let condition =
            self.add(Expression::Relational { fun: wgpu::naga::RelationalFunction::All, argument });
        let shared = self.module.global_variables.iter().filter_map(|(handle, variable)| {
            (variable.space == AddressSpace::WorkGroup && variable.init.is_none())
                .then_some((handle, variable.ty))
        });
        let shared: Vec<_> = shared.collect();
        let accept = self.in_a_block(|builder| {
            for (variable, ty) in shared {
                let pointer = builder.add(Expression::GlobalVariable(variable));
                builder.fill(pointer, builder.module.types[ty].inner.clone());
            }
        });
        self.block.push(Statement::If { condition, accept, reject: Block::new() }, NOWHERE);
        self.block.push(Statement::ControlBarrier(Barrier::WORK_GROUP), NOWHERE);
    }

    fn in_a_block(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        build(self);
        std::mem::replace(&mut self.block, outer)
    }

    fn fill(&mut self, pointer: Handle<Expression>, inner: TypeInner) {
        let parts = match inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                // A float's poison is large and finite, so that neither a sum nor a maximum hides it.
                let poison = self.number(if scalar.kind == ScalarKind::Float { 30_000 } else { POISON });
                let value =
                    self.add(Expression::As { expr: poison, kind: scalar.kind, convert: Some(scalar.width) });
                return self.block.push(Statement::Store { pointer, value }, NOWHERE);
            }
            TypeInner::Array { base, size: ArraySize::Constant(length), .. } => {
                return self.fill_array(pointer, base, length.get());
            }
            TypeInner::Vector { size, scalar } => vec![TypeInner::Scalar(scalar); size as usize],
            TypeInner::Matrix { columns, rows, scalar } => {
                vec![TypeInner::Vector { size: rows, scalar }; columns as usize]
            }
            TypeInner::Struct { members, .. } => {
                members.iter().map(|member| self.module.types[member.ty].inner.clone()).collect()
            }
            _ => Vec::new(),
        };
        for (index, part) in (0..).zip(parts) {
            let part_pointer = self.add(Expression::AccessIndex { base: pointer, index });
            self.fill(part_pointer, part);
        }
    }

    fn fill_array(&mut self, array: Handle<Expression>, element: Handle<Type>, length: u32) {
        let ty = self.type_of(TypeInner::Scalar(Scalar::U32));
        let counter =
            self.function.local_variables.append(LocalVariable { name: None, ty, init: None }, NOWHERE);
        let counter = self.add(Expression::LocalVariable(counter));
        let [zero, one, end] = [0, 1, length].map(|value| self.number(value));
        self.block.push(Statement::Store { pointer: counter, value: zero }, NOWHERE);
        let body = self.in_a_block(|builder| {
            let index = builder.add(Expression::Load { pointer: counter });
            let condition = builder.binary(BinaryOperator::Equal, index, end);
            let accept = Block::from_vec(vec![Statement::Break]);
            builder.block.push(Statement::If { condition, accept, reject: Block::new() }, NOWHERE);
            let pointer = builder.add(Expression::Access { base: array, index });
            builder.fill(pointer, builder.module.types[element].inner.clone());
            let value = builder.binary(BinaryOperator::Add, index, one);
            builder.block.push(Statement::Store { pointer: counter, value }, NOWHERE);
        });
        self.block.push(Statement::Loop { body, continuing: Block::new(), break_if: None }, NOWHERE);
    }
}
