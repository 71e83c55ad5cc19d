//! Run-time choice of the instruction set.
#![allow(unsafe_code)]

/// Proof that this processor has AVX2, FMA, BMI and POPCNT.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx2(Option<Avx512>);

/// Proof that it also has AVX-512 F and BW.
#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Avx512(());

/// NEON, which every 64-bit Arm processor has.
#[cfg(target_arch = "aarch64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neon(());

/// Code without intrinsics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    #[cfg(target_arch = "x86_64")]
    Avx2(Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(Neon),
    Portable,
}

impl Isa {
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            use std::is_x86_feature_detected as has;
            if has!("avx2") && has!("fma") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
                return Self::Avx2(Avx2((has!("avx512f") && has!("avx512bw")).then_some(Avx512(()))));
            }
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Self::Neon(Neon(()));
        }
        Self::Portable
    }

    /// As on a processor that has no AVX-512.
    pub fn without_avx512(self) -> Self {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => Self::Avx2(Avx2(None)),
            other => other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(Avx2(wider)) => wider.map_or("AVX2+FMA", |_| "AVX2+FMA+AVX-512"),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "NEON",
            Self::Portable => "portable",
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Avx2 {
    #[inline(always)]
    pub fn wider(self) -> Option<Avx512> {
        self.0
    }

    /// Runs `work` in a function compiled for these features. Only inlined code gains from them.
    #[inline(always)]
    pub fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
        fn inlined_kernel<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` exists only where `Isa::detect` found all of these features.
        unsafe { inlined_kernel(work) }
    }
}

#[cfg(target_arch = "x86_64")]
impl Avx512 {
    /// As [`Avx2::enable`].
    #[inline(always)]
    pub fn enable<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw")]
        fn inlined_kernel<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `self` exists only where `Isa::detect` found both features.
        unsafe { inlined_kernel(work) }
    }
}

/// Compiles `$body` once for each instruction set and runs the one that `$isa` names.
/// With `|simd|`, the body gets that set's token, whose traits select the intrinsics.
macro_rules! with_isa {
    ($isa:expr, |$simd:pat_param| $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::cpu::Isa::Avx2(token) => token.enable(
                #[inline(always)]
                || {
                    let $simd = token;
                    $body
                },
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::cpu::Isa::Neon($simd) => $body,
            $crate::cpu::Isa::Portable => {
                let $simd = $crate::cpu::Portable;
                $body
            }
        }
    };
    ($isa:expr, $body:expr) => {
        $crate::cpu::with_isa!($isa, |_| $body)
    };
}
pub(crate) use with_isa;

/// The places of the ones in a comparison's mask, from the lowest.
#[inline(always)]
pub fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then_some(mask.trailing_zeros() as usize % 64);
        mask &= mask.wrapping_sub(1);
        place
    })
}

/// Returns `value` through an empty piece of assembly. It costs no instruction, but the compiler
/// can neither vectorise across it nor hoist it out of a branch.
#[inline(always)]
pub fn opaque(value: u32) -> u32 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    {
        let mut register = value as usize;
        // SAFETY: the assembly is a comment: it touches no memory, no flag and no register.
        unsafe {
            std::arch::asm!("/* {0} */", inout(reg) register, options(nomem, nostack, preserves_flags))
        };
        register as u32
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    std::hint::black_box(value)
}
