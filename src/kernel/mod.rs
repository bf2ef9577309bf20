//! Arithmetic in a fixed order, and keyed random streams.
//!
//! Every sum of products is one chain of fused multiply-adds, in the order of its terms. SIMD runs
//! many such chains side by side and never reorders one, so a result does not depend on the vector
//! width or on how the work is split. Terms that are exactly zero may be skipped: with finite
//! factors that changes no sum, except the sign of one that has underflowed to zero.

pub(crate) mod buffer;
pub(crate) mod dense;
mod lanes;
mod math;
mod narrow;
pub mod random;
pub(crate) mod single;
pub(crate) mod sparse;
pub(crate) mod transpose;

pub(crate) use lanes::widest_strip;
pub(crate) use math::{Finite, first_not_finite, largest, sum};
pub use math::{exp, tanh};

/// Evaluates `$body` compiled for the best instruction set that this processor has.
///
/// It takes what it uses by value: through a reference, each store would have them loaded again.
/// On x86 that is AVX2 or the baseline; each further level would add a copy of every kernel.
/// Long loops that are worth that copy begin with `widest`, which adds AVX-512.
macro_rules! with_simd {
    (widest $simd:pat => $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match fearless_simd::Level::new().as_avx512() {
            Some(token) => with_simd!(@enter token, $simd => $body),
            None => with_simd!($simd => $body),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = with_simd!($simd => $body);
        result
    }};
    (@enter $token:ident, $simd:pat => $body:expr) => {
        fearless_simd::Simd::vectorize(
            $token,
            #[inline(always)]
            move || {
                let $simd = $token;
                $body
            },
        )
    };
    ($simd:pat => $body:expr) => {{
        let level = fearless_simd::Level::new();
        #[cfg(target_arch = "x86_64")]
        let result = match (level.as_avx2(), level.as_sse2()) {
            (Some(token), _) => with_simd!(@enter token, $simd => $body),
            (None, Some($simd)) => $body,
            (None, None) => unreachable!("every x86-64 processor has SSE2"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $body);
        result
    }};
}
pub(crate) use with_simd;
