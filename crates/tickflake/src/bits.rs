//! Moving a number into and out of the bits that a mask selects.

/// Spreads the low bits of `value` over the set bits of `mask`, keeping their order.
pub(crate) fn scatter(mut value: u64, mask: u64) -> u64 {
    let mut result = 0;
    for (shift, run) in runs(mask) {
        result |= (value << shift) & run;
        value = value.unbounded_shr(run.count_ones());
    }
    result
}

/// The inverse of [`scatter`].
pub(crate) fn gather(value: u64, mask: u64) -> u64 {
    let (mut result, mut filled) = (0, 0);
    for (shift, run) in runs(mask) {
        result |= (value & run) >> shift << filled;
        filled += run.count_ones();
    }
    result
}

/// The position and mask of each run of set bits, lowest first.
fn runs(mut mask: u64) -> impl Iterator<Item = (u32, u64)> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let shift = mask.trailing_zeros();
            let run = mask & !mask.wrapping_add(1 << shift);
            mask ^= run;
            (shift, run)
        })
    })
}
