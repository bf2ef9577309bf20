//! Numbers that start on a vector boundary.

use std::ops::{Deref, DerefMut};

/// Lengths below this gain nothing from alignment, and a lone neuron cannot spare the room.
const SHORT: usize = 32;
const ALIGNMENT: usize = 16;

/// A growable `[f32]` that starts on a cache line: a load across two lines costs double.
#[derive(Debug, Default)]
pub(crate) struct Buffer {
    storage: Vec<f32>,
    start: usize,
}

impl Buffer {
    pub fn zeros(len: usize) -> Self {
        let mut storage = vec![0.0_f32; if len < SHORT { len } else { len + ALIGNMENT }];
        let gap = storage.as_ptr().align_offset(ALIGNMENT * size_of::<f32>());
        let start = gap.min(storage.len() - len);
        storage.truncate(start + len);
        Self { storage, start }
    }

    /// Makes it `len` long. The contents are kept only if it already was.
    #[inline]
    pub fn sized(&mut self, len: usize) -> &mut [f32] {
        if self.storage.len() != self.start + len {
            self.resize(len);
        }
        self
    }

    /// The first `len` numbers, with whatever they hold. It never shrinks, so that working memory
    /// which serves many lengths is not cleared again and again.
    #[inline]
    pub fn at_least(&mut self, len: usize) -> &mut [f32] {
        if self.storage.len() < self.start + len {
            self.resize(len);
        }
        &mut self[..len]
    }

    #[cold]
    fn resize(&mut self, len: usize) {
        if self.start + len <= self.storage.capacity() {
            self.storage.resize(self.start + len, 0.0);
        } else {
            *self = Self::zeros(len);
        }
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        let mut copy = Self::zeros(self.len());
        copy.copy_from_slice(self);
        copy
    }

    fn clone_from(&mut self, source: &Self) {
        self.sized(source.len()).copy_from_slice(source);
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}
