//! Natural key -> current version. Every lookup of every fact row comes here.

use hashbrown::HashMap;

/// An integer or a short code, padded with zeros. Packed values end themselves, so that is exact.
type ShortKey = [u8; 12];

/// Packed, so that a slot takes 24 bytes and not 32.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Entry {
    pub surrogate_key: i64,
    pub version: u32,
}

/// Short keys lie in the table itself, which spares a lookup its second miss of the cache.
#[derive(Default)]
pub struct KeyIndex {
    short: HashMap<ShortKey, Entry>,
    long: HashMap<Box<[u8]>, Entry>,
}

fn shortened(key: &[u8]) -> Option<ShortKey> {
    let mut short = ShortKey::default();
    short.get_mut(..key.len())?.copy_from_slice(key);
    Some(short)
}

impl KeyIndex {
    pub fn get(&self, key: &[u8]) -> Option<Entry> {
        shortened(key).map_or_else(|| self.long.get(key), |short| self.short.get(&short)).copied()
    }

    pub fn insert(&mut self, key: &[u8], entry: Entry) {
        match shortened(key) {
            Some(short) => self.short.insert(short, entry),
            None => self.long.insert(key.into(), entry),
        };
    }

    /// Makes room for `count` members with keys like this one, which spares moving them as they come.
    pub fn reserve(&mut self, key: &[u8], count: usize) {
        if shortened(key).is_some() { self.short.reserve(count) } else { self.long.reserve(count) }
    }

    pub fn entries(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.short.values_mut().chain(self.long.values_mut())
    }

    pub fn remove(&mut self, key: &[u8]) {
        match shortened(key) {
            Some(short) => self.short.remove(&short),
            None => self.long.remove(key),
        };
    }
}
