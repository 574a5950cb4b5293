use std::fmt;

use super::Generator;
use crate::{Id, Result, engine::Lane};

const LARGEST_BLOCK: u64 = 8192;

/// One thread's handle on a [`Generator`], with no atomic write per ID.
///
/// A cursor takes IDs in blocks that follow its demand, and drops what is left of one when the
/// tick ends. Its IDs strictly increase, and are ordered against all others to the tick.
pub struct Cursor {
    block: Block,
    lane: &'static Lane,
    step: u64,
    // Boxed, so that a refill takes no pointer into the cursor, which can then live in registers.
    source: Box<Source>,
}

/// The IDs from `next` up to `end`, good while the lane shows `stamp`.
#[derive(Clone, Copy, Default)]
struct Block {
    next: u64,
    end: u64,
    stamp: u64,
}

struct Source {
    generator: Generator,
    block_size: u64,
}

impl Cursor {
    pub(super) fn new(generator: Generator) -> Self {
        let (lane, step) = (generator.lane, generator.step);
        Self { block: Block::default(), lane, step, source: Box::new(Source { generator, block_size: 1 }) }
    }

    /// The next ID. Waits as [`Generator::next_id`] does.
    #[inline]
    pub fn next_id(&mut self) -> Result<Id> {
        self.next_or(Generator::next_id)
    }

    /// The next ID, or an error where [`Cursor::next_id`] would wait.
    #[inline]
    pub fn try_next_id(&mut self) -> Result<Id> {
        self.next_or(Generator::try_next_id)
    }

    #[inline]
    fn next_or(&mut self, single: fn(&Generator) -> Result<Id>) -> Result<Id> {
        let Block { next, end, stamp } = self.block;
        if next >= end || self.lane.stamp() != stamp {
            self.block = self.source.refill(next >= end, single)?;
        }
        let id = self.block.next;
        self.block.next = id + self.step;
        Ok(Id::from_u64(id))
    }

    /// This cursor as a forked child would find it.
    #[cfg(test)]
    pub(crate) fn fork(&self, child: &Generator) -> Self {
        Self { block: self.block, ..child.cursor() }
    }
}

impl Source {
    #[cold]
    fn refill(&mut self, used_up: bool, single: fn(&Generator) -> Result<Id>) -> Result<Block> {
        let Generator { lane, step, shard_bits, .. } = self.generator;
        // Small against the tick, so that one cursor's leftovers cannot starve the others.
        let largest = (self.generator.layout().ids_per_tick() / 16).clamp(1, LARGEST_BLOCK);
        let size = if used_up { (self.block_size * 2).min(largest) } else { self.block_size.div_ceil(2) };
        if let Some((run, stamp)) = lane.draw_stamped(step, size) {
            self.block_size = size;
            return Ok(Block { next: run.first | shard_bits, end: run.end() + shard_bits, stamp });
        }
        self.block_size = size.min(self.block_size);
        let next = single(&self.generator)?.as_u64();
        Ok(Block { next, end: next + step, stamp: 0 })
    }
}

impl fmt::Debug for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Cursor").field(&self.source.generator).finish()
    }
}
