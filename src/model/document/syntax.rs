//! Explains why a text is not valid TOML.

use std::ops::Range;

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// The TOML parser refuses more levels of brackets than this, and keys with this many dots.
pub const MAX_NESTING: usize = 80;

/// Finds the first bracket or dot that passes the limit on nesting. The parser's error has no type for that mistake.
pub fn too_deep_at(text: &str) -> Option<Range<usize>> {
    let mut brackets = 0_usize;
    let mut dots = 0;
    for token in Source::new(text).lex() {
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => brackets += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                brackets = brackets.saturating_sub(1);
            }
            TokenKind::Dot => dots += 1,
            TokenKind::Equals | TokenKind::Comma | TokenKind::Newline => dots = 0,
            _ => {}
        }
        if brackets > MAX_NESTING || dots >= MAX_NESTING {
            return Some(token.span().start()..token.span().end());
        }
    }
    None
}

/// Guesses the remedy for a syntax error at the byte `at`, from what editors tend to do to a line.
pub fn likely_remedy(text: &str, at: usize) -> &'static str {
    let (before, after) = text.split_at_checked(at).unwrap_or_default();
    let before = before.rsplit('\n').next().unwrap_or_default();
    let line = format!("{before}{}", after.lines().next().unwrap_or_default());
    if line.contains('\r') {
        "save the file with LF or CRLF line ends"
    } else if before.contains('\\') {
        "put a Windows path in single quotes, or write it with /"
    } else if line.contains(['“', '”', '„', '‘', '’']) {
        "write straight quotes in place of the curly ones"
    } else if line.contains(['\u{a0}', '\u{202f}', '\u{3000}']) {
        "write a plain space in place of the no-break or wide one"
    } else {
        "this is not valid TOML"
    }
}
