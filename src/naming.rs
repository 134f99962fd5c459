//! What people's names for tables and columns suggest.

pub const FACT: [&str; 4] = ["fact", "facts", "fct", "f"];
pub const DIMENSION: [&str; 4] = ["dim", "dimension", "d", "lkp"];
pub const AGGREGATE: [&str; 8] = ["agg", "aggr", "aggregate", "summary", "rollup", "totals", "sum", "mv"];
/// A surrogate key's name ends with one of these words.
pub const SURROGATE: [&str; 5] = ["sk", "key", "wid", "sid", "skey"];
pub const CURRENT: [&str; 4] = ["current", "curr", "latest", "active"];
/// These words mark the dates between which a version is valid.
pub const STARTS: [&str; 8] = ["from", "start", "begin", "since", "effective", "eff", "beg", "validfrom"];
pub const ENDS: [&str; 13] = [
    "to",
    "end",
    "until",
    "thru",
    "through",
    "till",
    "expiry",
    "expiration",
    "expire",
    "expires",
    "expired",
    "exp",
    "validto",
];
/// Unlike a bare `start_date`, these speak of the row and not of the thing that it describes.
pub const OF_THE_ROW: [&str; 13] = [
    "valid",
    "validity",
    "validfrom",
    "validto",
    "effective",
    "eff",
    "scd",
    "row",
    "version",
    "dw",
    "dwh",
    "record",
    "rec",
];
/// Dates that tell of a member, and not of an event.
pub const MEMBER_DATES: [&str; 14] = [
    "create", "created", "update", "updated", "modified", "changed", "last", "birth", "born", "since",
    "valid", "hire", "hired", "opened",
];

/// Writes a name in lower case, with an underscore between the words, so that `CustomerKey` reads as `customer_key`.
pub fn snake(name: &str) -> String {
    let mut words = String::new();
    let mut last = '_';
    for letter in name.chars() {
        words.extend((letter.is_uppercase() && last.is_lowercase()).then_some('_'));
        words.extend(if letter.is_alphanumeric() { letter } else { '_' }.to_lowercase());
        last = letter;
    }
    words
}

/// Whether a name in snake case has one of the words. `date` may follow the word without a break, since Oracle stores
/// `ExpiryDate` as `EXPIRYDATE`.
pub fn has_word(name: &str, words: &[&str]) -> bool {
    let is_listed = |word: &str| words.contains(&word);
    name.split('_').any(|word| is_listed(word) || word.strip_suffix("date").is_some_and(is_listed))
}

pub fn is_identifier(name: &str) -> bool {
    has_word(name, &["id", "no", "nr", "num", "number", "key", "code", "sku"])
        || name.ends_with("id")
            && !["paid", "valid", "void", "bid", "grid"].iter().any(|end| name.ends_with(end))
}

pub fn singular(name: &str) -> String {
    match name.strip_suffix("ies") {
        Some(stem) => format!("{stem}y"),
        None => name.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).unwrap_or(name).to_owned(),
    }
}

pub fn says(name: &str, words: &[&str]) -> bool {
    has_word(&snake(name), words)
}

/// Whether the name's first or last word is one of these.
pub fn is_marked(name: &str, marks: &[&str]) -> bool {
    let name = snake(name);
    [name.split('_').next(), name.rsplit('_').next()].iter().flatten().any(|word| marks.contains(word))
}

/// What a dimension lists, or a key points at: `customer` for `DimCustomers` and for `customer_sk`.
pub fn subject(name: &str) -> String {
    let name = snake(name);
    let mut words: Vec<_> =
        name.split('_').filter(|word| !word.is_empty() && !DIMENSION.contains(word)).collect();
    words.pop_if(|last| SURROGATE.contains(last) || ["id", "fk"].contains(last));
    singular(&words.join("_"))
}

/// What stands before `end`, if the name ends with its words.
pub fn before(name: &str, end: &str) -> Option<String> {
    let start = snake(name).strip_suffix(&snake(end))?.to_owned();
    (!end.is_empty() && (start.is_empty() || start.ends_with('_'))).then_some(start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_the_same_in_each_style() {
        for name in
            ["dim_customer", "DimCustomers", "D_CUSTOMER", "customer_dim", "CustomerKey", "customer_sk"]
        {
            assert_eq!(subject(name), "customer", "{name}");
        }
        assert_eq!(before("ShipCustomerKey", "customer_key").as_deref(), Some("ship_"));
        assert_eq!(before("valid", "id"), None);
    }
}
