//! What a page of delta-encoded text will take to decode. The crate makes room for whatever counts the page claims.

use parquet::basic::Encoding;

/// The crate holds each length as an i32.
const LENGTH_BYTES: u64 = 4;

/// The bytes that decoding takes, beyond the page's own. `values` is the page without its levels, and has at most
/// `count` values. Returns `None` if the page is damaged, or would take more than `limit`.
pub fn room(encoding: Encoding, mut values: &[u8], count: u64, limit: u64) -> Option<u64> {
    if values.is_empty() {
        return Some(0);
    }
    let mut room = 0_u64;
    let count = count.min(limit / LENGTH_BYTES);
    if encoding == Encoding::DELTA_BYTE_ARRAY {
        // Each value gets a copy of what it shares with the one before.
        each_length(&mut values, count, |shared| {
            room = room.saturating_add(LENGTH_BYTES + u64::from(shared))
        })?;
    }
    let Start { claimed, .. } = Start::read(&mut values, count)?;
    room = room.saturating_add(LENGTH_BYTES * claimed);
    (room <= limit).then_some(room)
}

/// The head of a run of DELTA_BINARY_PACKED numbers.
struct Start {
    miniblocks: usize,
    per_miniblock: usize,
    claimed: u64,
    first: i32,
}

impl Start {
    fn read(bytes: &mut &[u8], count: u64) -> Option<Self> {
        let per_block = usize::try_from(varint(bytes)?).ok()?;
        let miniblocks = usize::try_from(varint(bytes)?).ok()?;
        let per_miniblock = per_block.checked_div(miniblocks)?;
        let start = Self { miniblocks, per_miniblock, claimed: varint(bytes)?, first: signed(bytes)? };
        (start.claimed <= count && per_miniblock > 0).then_some(start)
    }
}

/// Visits each length in a run, and leaves `bytes` at the run's end.
fn each_length(bytes: &mut &[u8], count: u64, mut visit: impl FnMut(u32)) -> Option<()> {
    let Start { miniblocks, per_miniblock, claimed, first } = Start::read(bytes, count)?;
    let Some(mut left) = usize::try_from(claimed).ok()?.checked_sub(1) else { return Some(()) };
    let mut length = first;
    visit(length.cast_unsigned());
    while left > 0 {
        let least_step = signed(bytes)?;
        for &width in bytes.split_off(..miniblocks)? {
            if left == 0 {
                break;
            }
            let width = usize::from(width);
            if width > 32 {
                return None;
            }
            let packed = bytes.split_off(..width.checked_mul(per_miniblock)? / 8)?;
            for at in 0..per_miniblock.min(left) {
                length = length.wrapping_add(least_step).wrapping_add(bits(packed, at * width, width));
                visit(length.cast_unsigned());
            }
            left = left.saturating_sub(per_miniblock);
        }
    }
    Some(())
}

/// Reads `width` bits from the bit `start` on. The lowest bit comes first.
fn bits(packed: &[u8], start: usize, width: usize) -> i32 {
    let word =
        packed.iter().skip(start / 8).take(5).rev().fold(0_u64, |word, byte| word << 8 | u64::from(*byte));
    (word >> (start % 8) & ((1 << width) - 1)) as i32
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7F)))
}

fn signed(bytes: &mut &[u8]) -> Option<i32> {
    let zigzag = varint(bytes)?;
    i32::try_from((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed()).ok()
}
