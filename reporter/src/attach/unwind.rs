//! Walks the stack of a stopped thread, to see whether it may be made to call the loader.

use addr2line::gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, Evaluation, EvaluationResult,
    LittleEndian, Location, Pointer, RegisterRule, UnwindContext, UnwindSection, Value, X86_64,
};

use super::modules::{Memory, Modules, Role, Tables};

/// By their numbers in DWARF. The last is where the frame stands.
pub(super) type Registers = [u64; 17];

const SP: usize = X86_64::RSP.0 as usize;
const PC: usize = X86_64::RA.0 as usize;
const MOST_FRAMES: usize = 4096;

/// Why a thread is not used.
pub(super) type Objection = &'static str;

pub(super) const IN_LIBC: Objection =
    "in the C library, where it may hold a lock of the allocator's";
const UNKNOWN: Objection = "in code whose stack cannot be walked, such as Go's or a JIT's";

/// That of `.eh_frame`, from the address and the bytes of its index.
pub(super) fn frames_address((address, bytes): &(u64, Vec<u8>)) -> Option<u64> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(*address);
    match EhFrameHdr::new(bytes, LittleEndian).parse(&bases, 8).ok()?.eh_frame_ptr() {
        Pointer::Direct(address) => Some(address),
        Pointer::Indirect(_) => None,
    }
}

/// How many frames of the C library's the stack begins with. It may have no others but those that
/// started its thread, and none of the loader's, an allocator's or a signal's.
pub(super) fn frames_in_libc(
    mut registers: Registers,
    modules: &mut Modules,
) -> Result<usize, Objection> {
    let mut roles = Vec::new();
    while registers[PC] != 0 {
        // A return address may lie just past its function.
        let at = registers[PC] - u64::from(!roles.is_empty());
        let module = modules.at(at).filter(|_| roles.len() < MOST_FRAMES).ok_or(UNKNOWN)?;
        match module.role {
            Role::Loader => return Err("in the loader"),
            Role::Allocator => return Err("in the allocator"),
            role => roles.push(role),
        }
        let tables = module.tables(&modules.memory).ok_or(UNKNOWN)?;
        registers = step(&registers, at, tables, &modules.memory).ok_or(UNKNOWN)??;
    }
    // The first thread begins in the executable, which calls the C library.
    if roles.ends_with(&[Role::Libc, Role::Program]) {
        roles.pop();
    }
    let is_program = |role: &Role| *role == Role::Program;
    let (first, last) =
        roles.iter().position(is_program).zip(roles.iter().rposition(is_program)).ok_or(IN_LIBC)?;
    if roles[first..=last].iter().all(is_program) { Ok(first) } else { Err(IN_LIBC) }
}

/// The caller's registers. Past the outermost frame it stands at 0.
fn step(
    registers: &Registers,
    at: u64,
    tables: &Tables,
    memory: &Memory,
) -> Option<Result<Registers, Objection>> {
    let bases =
        BaseAddresses::default().set_eh_frame_hdr(tables.index.0).set_eh_frame(tables.frames.0);
    let index = EhFrameHdr::new(&tables.index.1, LittleEndian).parse(&bases, 8).ok()?;
    let frames = EhFrame::new(&tables.frames.1, LittleEndian);
    let entry =
        index.table()?.fde_for_address(&frames, &bases, at, EhFrame::cie_from_offset).ok()?;
    if entry.is_signal_trampoline() {
        return Some(Err("in a signal handler"));
    }
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&frames, &bases, &mut context, at).ok()?;
    let evaluate = |expression: &addr2line::gimli::UnwindExpression<usize>, first| {
        value(
            expression.get(&frames).ok()?.evaluation(entry.cie().encoding()),
            first,
            registers,
            memory,
        )
    };
    let frame = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            registers.get(usize::from(register.0))?.wrapping_add_signed(*offset)
        }
        CfaRule::Expression(expression) => evaluate(expression, None)?,
    };
    let mut outer = *registers;
    (outer[SP], outer[PC]) = (frame, 0);
    for (register, rule) in row.registers().filter(|(register, _)| usize::from(register.0) <= PC) {
        outer[usize::from(register.0)] = match rule {
            RegisterRule::Undefined => 0,
            RegisterRule::SameValue => continue,
            RegisterRule::Offset(offset) => memory.word(frame.wrapping_add_signed(*offset))?,
            RegisterRule::Register(other) => *registers.get(usize::from(other.0))?,
            RegisterRule::Expression(expression) => {
                memory.word(evaluate(expression, Some(frame))?)?
            }
            _ => return None,
        };
    }
    Some(Ok(outer))
}

fn value(
    mut evaluation: Evaluation<EndianSlice<LittleEndian>>,
    first: Option<u64>,
    registers: &Registers,
    memory: &Memory,
) -> Option<u64> {
    first.into_iter().for_each(|first| evaluation.set_initial_value(first));
    evaluation.set_max_iterations(256);
    let mut state = evaluation.evaluate().ok()?;
    loop {
        state = match state {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register, .. } => evaluation
                .resume_with_register(Value::Generic(*registers.get(usize::from(register.0))?)),
            EvaluationResult::RequiresMemory { address, size: 8, .. } => {
                evaluation.resume_with_memory(Value::Generic(memory.word(address)?))
            }
            _ => return None,
        }
        .ok()?;
    }
    match evaluation.result().first()?.location {
        Location::Address { address } => Some(address),
        _ => None,
    }
}
