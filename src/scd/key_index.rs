//! Maps each natural key to its current version. Every lookup of every fact row comes here.

use hashbrown::HashMap;

use crate::model::packed_int;

/// An integer or a short code, padded with zeros. Packed values end themselves, so that is exact.
type ShortKey = [u8; 12];
/// An `Entry` as three 32-bit words, so that a hash table's slot takes 24 bytes and not 32. The version is counted from 1,
/// so all zeros mean that there is no entry.
type Slot = [u32; 3];

#[derive(Clone, Copy)]
pub struct Entry {
    pub surrogate_key: i64,
    pub version: u32,
}

impl Entry {
    fn of([low, high, version]: Slot) -> Option<Self> {
        Some(Self {
            surrogate_key: (u64::from(high) << 32 | u64::from(low)).cast_signed(),
            version: version.checked_sub(1)?,
        })
    }

    fn slot(self) -> Slot {
        [self.surrogate_key as u32, (self.surrogate_key >> 32) as u32, self.version + 1]
    }
}

/// A lookup's time goes into cache misses. It takes one for a serial number, two for a short key, and three for any other.
#[derive(Default)]
pub struct KeyIndex {
    /// The slots of small integer keys. The key is the position.
    serial: Vec<Slot>,
    short: HashMap<ShortKey, Slot>,
    long: HashMap<Box<[u8]>, Slot>,
}

fn shortened(key: &[u8]) -> Option<ShortKey> {
    let mut short = ShortKey::default();
    short.get_mut(..key.len())?.copy_from_slice(key);
    Some(short)
}

fn number_below(key: &[u8], limit: usize) -> Option<usize> {
    packed_int(key)?.try_into().ok().filter(|number| *number < limit)
}

impl KeyIndex {
    /// Makes room in an empty index for `count` members with keys like this one.
    pub fn reserve(&mut self, key: &[u8], count: usize) {
        match number_below(key, 2 * count) {
            Some(_) => self.serial = vec![Slot::default(); 2 * count],
            None if shortened(key).is_some() => self.short.reserve(count),
            None => self.long.reserve(count),
        }
    }

    pub fn get(&self, key: &[u8]) -> Option<Entry> {
        Entry::of(match number_below(key, self.serial.len()) {
            Some(number) => self.serial[number],
            None => *shortened(key).map_or_else(|| self.long.get(key), |short| self.short.get(&short))?,
        })
    }

    pub fn insert(&mut self, key: &[u8], entry: Entry) {
        self.set(key, entry.slot());
    }

    pub fn remove(&mut self, key: &[u8]) {
        self.set(key, Slot::default());
    }

    fn set(&mut self, key: &[u8], slot: Slot) {
        match (number_below(key, self.serial.len()), shortened(key), Entry::of(slot)) {
            (Some(number), ..) => self.serial[number] = slot,
            (None, Some(short), Some(_)) => drop(self.short.insert(short, slot)),
            (None, Some(short), None) => drop(self.short.remove(&short)),
            (None, None, Some(_)) => drop(self.long.insert(key.into(), slot)),
            (None, None, None) => drop(self.long.remove(key)),
        }
    }

    /// Gives each entry's version its new position.
    pub fn move_versions(&mut self, positions: &[u32]) {
        for slot in self.serial.iter_mut().chain(self.short.values_mut()).chain(self.long.values_mut()) {
            if let Some(entry) = Entry::of(*slot) {
                *slot = Entry { version: positions[entry.version as usize], ..entry }.slot();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Value, pack};

    #[test]
    fn every_kind_of_key_is_found_until_it_is_removed() {
        let keys = [
            vec![1.into()],
            vec![0.into()],
            vec![8.into()],
            vec![(-1).into()],
            vec![1.into(), 1.into()],
            vec!["a".into()],
        ];
        let keys = keys.map(|key: Vec<Value>| {
            let mut packed = Vec::new();
            for value in key {
                pack(value, &mut packed);
            }
            packed
        });
        let mut index = KeyIndex::default();
        index.reserve(&keys[0], 4);
        for (version, key) in (0..).zip(&keys) {
            assert!(index.get(key).is_none());
            index.insert(key, Entry { surrogate_key: i64::MIN + i64::from(version), version });
        }
        index.move_versions(&[5, 4, 3, 2, 1, 0]);
        for (number, key) in (0..).zip(&keys) {
            let entry = index.get(key).unwrap();
            assert_eq!((entry.surrogate_key, entry.version), (i64::MIN + i64::from(number), 5 - number));
            index.remove(key);
            assert!(index.get(key).is_none());
        }
    }
}
