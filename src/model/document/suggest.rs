//! Finds the "did you mean" for a word that is not among those allowed.

/// Returns the candidate that `word` is probably a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Suggests the closest of `candidates`, or lists them all if none is close.
pub fn advice<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str> + Clone) -> String {
    let all: Vec<_> = candidates.clone().into_iter().map(|name| format!("`{name}`")).collect();
    match closest(word, candidates) {
        Some(name) => format!("did you mean `{name}`?"),
        None if all.is_empty() => "there is none to choose from".into(),
        None => format!("choose from {}", all.join(", ")),
    }
}
