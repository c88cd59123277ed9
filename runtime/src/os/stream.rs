//! Copies to memory that is not in this core's caches.
#![allow(unsafe_code)]

/// Has the processor's features read and kept. In a virtual machine that takes 30 µs, which would
/// otherwise fall on some message.
pub fn prepare() {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    let _ = std::arch::is_x86_feature_detected!("ermsb");
}

/// Copies a few hundred bytes or more. It is up to a quarter quicker than `memcpy` where `to` is in
/// another core's cache.
///
/// # Safety
/// `to` must be valid for `from.len()` bytes of writes, apart from `from`.
#[inline(always)]
pub unsafe fn overwrite(to: *mut u8, from: &[u8]) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    if std::arch::is_x86_feature_detected!("ermsb") {
        // SAFETY: the caller's promise. No later store is seen before these.
        return unsafe {
            std::arch::asm!(
                "rep movsb",
                inout("rcx") from.len() => _,
                inout("rdi") to => _,
                inout("rsi") from.as_ptr() => _,
                options(nostack, preserves_flags),
            )
        };
    }
    // SAFETY: the caller's promise.
    unsafe { to.copy_from_nonoverlapping(from.as_ptr(), from.len()) }
}

/// `to.copy_from_slice(from)`, past the caches. It is a third quicker where `to` is in none.
#[inline(never)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    if std::arch::is_x86_feature_detected!("avx") {
        // SAFETY: the processor has the feature.
        return unsafe { copy_by_vectors(to, from) };
    }
    // AArch64 cores notice a long run of whole lines themselves.
    to.copy_from_slice(from);
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
#[target_feature(enable = "avx")]
fn copy_by_vectors(to: &mut [u8], from: &[u8]) {
    use std::arch::x86_64::{__m256i, _mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

    // SAFETY: any bytes are a vector.
    let (head, vectors, tail) = unsafe { to.align_to_mut::<__m256i>() };
    let (first, rest) = from.split_at(head.len());
    let (middle, last) = rest.split_at(size_of_val(vectors));
    for (to, from) in vectors.iter_mut().zip(middle.chunks_exact(size_of::<__m256i>())) {
        // SAFETY: both are one vector long, `to` is aligned, and the fence comes before any use.
        unsafe { _mm256_stream_si256(to, _mm256_loadu_si256(from.as_ptr().cast())) };
    }
    _mm_sfence();
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_just_its_bytes_at_any_alignment() {
        let from: Vec<u8> = (1..=200).collect();
        for (start, length) in (0..64).flat_map(|start| (0..136).map(move |it| (start, it))) {
            let (mut to, part) = ([0; 200], start..start + length);
            let mut expected = to;
            expected[part.clone()].copy_from_slice(&from[3..][..length]);
            super::copy(&mut to[part], &from[3..][..length]);
            assert_eq!(to, expected);
            to = [0; 200];
            // SAFETY: the part is inside `to`.
            unsafe { super::overwrite(to[start..].as_mut_ptr(), &from[3..][..length]) };
            assert_eq!(to, expected);
        }
    }
}
