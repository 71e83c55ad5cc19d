//! Lists of places in a search window, filled from comparison masks without a branch.

/// A column and a row, counted in pixels from the corner of the window's first tile.
#[derive(Clone, Copy)]
pub struct Place(u16);

impl Place {
    #[inline(always)]
    pub const fn new(x: usize, y: usize) -> Self {
        Self(((y << 8) | x) as u16)
    }

    #[inline(always)]
    pub fn x(self) -> usize {
        usize::from(self.0 & 255)
    }

    #[inline(always)]
    pub fn y(self) -> usize {
        usize::from(self.0 >> 8)
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

/// For each mask, where its ones are.
static ONES: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut mask = 0;
    while mask < 256 {
        let mut left = mask as u8;
        let mut count = 0;
        while left != 0 {
            table[mask][count] = left.trailing_zeros() as u8;
            left = left & (left - 1);
            count = count + 1;
        }
        mask += 1;
    }
    table
};

/// Lists those that `mask` picks from a row of eight places, `step` apart, and counts them. It
/// overwrites eight of `out` however few are picked.
#[inline(always)]
pub fn list(mask: u8, first: Place, step: usize, out: &mut [Place]) -> usize {
    let mut row = [first; 8];
    for (place, &one) in row.iter_mut().zip(&ONES[usize::from(mask)]) {
        *place = place.plus(Place(u16::from(one) * step as u16));
    }
    out[..8].copy_from_slice(&row);
    mask.count_ones() as usize
}
