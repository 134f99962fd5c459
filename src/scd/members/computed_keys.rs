//! Surrogate keys that are computed from the natural ones, and must still be unique.

use std::collections::HashMap;

use super::Members;
use crate::error::{Error, Result};
use crate::model::{ColumnType, Dimension, Formula, Operands, Value, unpack};

/// Computes a member's surrogate key. The error says what is wrong with its natural key.
pub fn computed_key(formula: &Formula, natural_key: &[u8]) -> Result<i64, String> {
    let result = formula.evaluate(Operands::of(&unpack(natural_key).collect::<Vec<_>>()));
    let text = result.map_err(|why| format!("gives no surrogate key: {why}"))?.to_string();
    match Value::from_plain(&text, ColumnType::Decimal { precision: 19, scale: 0 }) {
        Some(Value::Decimal { units, .. }) if let Ok(key @ 0..) = i64::try_from(units) => Ok(key),
        _ => {
            let key = if text.is_empty() { "NULL" } else { &text };
            Err(format!("gives the surrogate key {key}, which is no whole number from 0 to {}", i64::MAX))
        }
    }
}

fn shown(natural_key: &[u8]) -> String {
    format!("({})", unpack(natural_key).map(|value| value.to_string()).collect::<Vec<_>>().join(", "))
}

fn shared_key(first: &[u8], second: &[u8], key: i64) -> Error {
    Error::refused(format!(
        "the members {} and {} would share the surrogate key {key}",
        shown(first),
        shown(second)
    ))
    .with_remedy("give its `value` room for both")
}

/// By computed key, the natural key that has it. It stays empty for a dimension whose keys count up.
#[derive(Default)]
pub struct KeyOwners(HashMap<i64, Vec<u8>>);

impl KeyOwners {
    /// Records the key of a member that the table has.
    pub fn keep(&mut self, dimension: &Dimension, natural_key: &[u8], key: i64) {
        if dimension.key_formula.is_some() {
            self.0.insert(key, natural_key.to_vec());
        }
    }

    /// Computes and records the key of a new member. It fails if another member has that key.
    pub fn claim(&mut self, dimension: &Dimension, natural_key: &[u8]) -> Result<()> {
        let Some(formula) = &dimension.key_formula else { return Ok(()) };
        let key = computed_key(formula, natural_key)
            .map_err(|why| Error::refused(format!("the member {} {why}", shown(natural_key))))?;
        match self.0.insert(key, natural_key.to_vec()) {
            Some(other) => Err(shared_key(&other, natural_key, key)),
            None => Ok(()),
        }
    }
}

impl Members {
    /// Gives out the key for a new version. If it cannot be computed, `require_sound_keys` reports that later.
    pub(super) fn new_key(&mut self, natural_key: &[u8]) -> i64 {
        let Some(formula) = &self.rules.key_formula else {
            self.next_key += 1;
            return self.next_key - 1;
        };
        let key = computed_key(formula, natural_key);
        let outcome = self.unchecked_keys.get_or_insert(Ok(()));
        if let Err(why) = &key
            && outcome.is_ok()
        {
            *outcome = Err(format!("the member {} {why}", shown(natural_key)));
        }
        key.unwrap_or_default()
    }

    /// Fails if a key could not be computed, or if two members share one. Call it after members were added. A member that a
    /// rerun takes away still holds its key, as facts may point at it.
    pub fn require_sound_keys(&mut self) -> Result<()> {
        let Some(computed) = self.unchecked_keys.take() else { return Ok(()) };
        computed.map_err(Error::refused)?;
        let mut owners = HashMap::with_capacity(self.versions.len());
        for version in &self.versions {
            let Some(image) = version.wanted.or(version.stored) else { continue };
            if let Some(other) = owners.insert(version.key, image.row) {
                return Err(shared_key(self.natural_key(other), self.natural_key(image.row), version.key));
            }
        }
        Ok(())
    }
}
