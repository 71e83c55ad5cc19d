//! Decodes x86-64 and Arm64 instructions into text, and tells vector work from scalar work by that text.

use iced_x86::{Formatter, IntelFormatter};
use object::Architecture;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Other,
    /// The instruction works on one float, although that float is in a vector register.
    Scalar,
    /// The instruction works on a vector of this many bits.
    Vector(usize),
}

pub struct Instruction {
    pub address: u64,
    /// The text leaves out the target of a jump or a call, so that a listing can put a label there.
    pub text: String,
    pub target: Option<u64>,
    pub is_call: bool,
    pub work: Work,
}

pub fn instructions(architecture: Architecture, code: &[u8], start: u64) -> Vec<Instruction> {
    match architecture {
        Architecture::X86_64 => x86(code, start),
        Architecture::Aarch64 => arm(code, start),
        _ => Vec::new(),
    }
}

fn x86(code: &[u8], start: u64) -> Vec<Instruction> {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_rip_relative_addresses(true);
    let instruction = |decoded: iced_x86::Instruction| {
        let target = Some(decoded.near_branch_target()).filter(|&target| target != 0);
        let mut text = String::new();
        match target {
            Some(_) => formatter.format_mnemonic(&decoded, &mut text),
            None => formatter.format(&decoded, &mut text),
        }
        let is_call = decoded.is_call_near();
        Instruction { address: decoded.ip(), work: x86_work(&text), is_call, text, target }
    };
    let decoder = iced_x86::Decoder::with_ip(64, code, start, iced_x86::DecoderOptions::NONE);
    decoder.into_iter().map(instruction).collect()
}

fn x86_work(text: &str) -> Work {
    let mnemonic = text.split(' ').next().unwrap_or_default().trim_start_matches('v');
    let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
    let is_for_one_float =
        (mnemonic.ends_with("ss") || mnemonic.ends_with("sd")) && !mnemonic.starts_with('p');
    if text.contains("zmm") {
        Work::Vector(512)
    } else if text.contains("ymm") {
        Work::Vector(256)
    } else if !text.contains("xmm") || has(&["broadcast", "pinsr", "pextr"]) {
        Work::Other
    } else if is_for_one_float || has(&["2si"]) || matches!(mnemonic, "movd" | "movq") {
        Work::Scalar
    } else if has(&["or", "and", "blend"]) || (has(&["mov"]) && !text.contains('[')) {
        // Scalar code copies, clears and masks whole registers too.
        Work::Other
    } else {
        Work::Vector(128)
    }
}

fn arm(code: &[u8], start: u64) -> Vec<Instruction> {
    let instruction = |(word, address): (&[u8], u64)| {
        let decoded = InstDecoder::default().decode(&mut U8Reader::new(word)).ok();
        let mut text = decoded.map_or_else(|| "(unknown)".into(), |decoded| decoded.to_string());
        let jumps = ["b", "cb", "tb"].iter().any(|start| text.starts_with(start));
        let target = decoded.iter().flat_map(|decoded| decoded.operands).find_map(|operand| match operand {
            Operand::PCOffset(offset) if jumps => Some(address.wrapping_add_signed(offset)),
            _ => None,
        });
        if target.is_some()
            && let Some((before, _)) = text.split_once(" $")
        {
            text = before.into();
        }
        let is_call = decoded.is_some_and(|decoded| decoded.opcode == Opcode::BL);
        Instruction { address, work: arm_work(&text), text, target, is_call }
    };
    code.chunks_exact(4).zip((start..).step_by(4)).map(instruction).collect()
}

fn arm_work(text: &str) -> Work {
    let has = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    if text.starts_with("mov") || text.starts_with("dup") {
        Work::Other
    } else if has(&[".16b", ".8h", ".4s", ".2d", " q"]) {
        Work::Vector(128)
    } else if has(&[".8b", ".4h", ".2s"]) {
        Work::Vector(64)
    } else if text.starts_with('f') {
        Work::Scalar
    } else {
        Work::Other
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_float_in_a_vector_register_is_no_vector() {
        // addss, addps, xorps, vaddps on ymm, pminsd, and a jump back to the start.
        let code = b"\xf3\x0f\x58\xc1\x0f\x58\xc1\x0f\x57\xc0\xc5\xfc\x58\xc1\x66\x0f\x38\x39\xc1\x75\xeb";
        let found = x86(code, 0x100);
        let works: Vec<_> = found.iter().map(|instruction| instruction.work).collect();
        assert_eq!(
            works[..5],
            [Work::Scalar, Work::Vector(128), Work::Other, Work::Vector(256), Work::Vector(128)]
        );
        assert_eq!((&found[5].text[..], found[5].target), ("jne", Some(0x100)));

        // fadd on s0, fadd on v0.4s, ldr q0, and a jump back to the start.
        let code = [0x1e21_2800u32, 0x4e21_d400, 0x3dc0_0000, 0x54ff_ffa1].map(u32::to_le_bytes).concat();
        let found = arm(&code, 0x100);
        let works: Vec<_> = found.iter().map(|instruction| instruction.work).collect();
        assert_eq!(works, [Work::Scalar, Work::Vector(128), Work::Vector(128), Work::Other]);
        assert_eq!((&found[3].text[..], found[3].target), ("b.ne", Some(0x100)));
    }
}
