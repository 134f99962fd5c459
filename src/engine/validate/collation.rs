//! Tells which texts a column cannot hold or takes for the same, by what the server says of each letter.

use std::collections::HashMap;

use crate::db::Database;
use crate::error::Result;

pub struct Collation {
    pub name: String,
    /// What each letter is compared by. It is `None` for a letter that the column cannot hold.
    weights: HashMap<char, Option<String>>,
    ignores_last_spaces: bool,
}

impl Collation {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), weights: HashMap::new(), ignores_last_spaces: false }
    }

    /// Asks the server for the weight of each letter of `text` that is not known yet.
    fn learn(&mut self, database: &Database, text: &str) -> Result<()> {
        if self.weights.is_empty() {
            let session = &mut database.session()?;
            let letters: Vec<_> = (' '..='z').filter(char::is_ascii_alphanumeric).chain([' ']).collect();
            self.ignores_last_spaces = database.backend.pads(session, &self.name)?;
            self.weights.extend(
                letters.iter().copied().zip(database.backend.weights(session, &self.name, &letters)?),
            );
        }
        for letter in text.chars() {
            if !self.weights.contains_key(&letter) {
                let weight = database.backend.weights(&mut database.session()?, &self.name, &[letter])?.pop();
                self.weights.insert(letter, weight.flatten());
            }
        }
        Ok(())
    }

    /// The first letter that the column cannot hold.
    pub fn first_unstorable(&mut self, database: &Database, text: &str) -> Result<Option<char>> {
        self.learn(database, text)?;
        Ok(text.chars().find(|letter| self.weights[letter].is_none()))
    }

    /// Gives the same result for all texts that compare as equal. Letters that count as one only together, as ch does in
    /// Czech, are missed; the table's key then stops the load.
    pub fn fold(&mut self, database: &Database, text: &str) -> Result<String> {
        self.learn(database, text)?;
        let mut weights: Vec<_> =
            text.chars().filter_map(|letter| self.weights[&letter].as_deref()).collect();
        weights.retain(|weight| !weight.is_empty());
        while self.ignores_last_spaces
            && !weights.is_empty()
            && weights.last().copied() == self.weights[&' '].as_deref()
        {
            weights.pop();
        }
        Ok(weights.concat())
    }
}
