//! Whether a line at the end of a sample could be a row.

use super::column::Evidence;
use crate::source::parsers::NULLS;

const TOTAL_WORDS: [&str; 9] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "subtotal", "trailer", "count"];

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Row,
    Trailer,
    /// It could be read as a row, but that column of it reads like a total or a remark. `adds_up` proves it a total.
    Labelled {
        column: usize,
        adds_up: bool,
    },
}

/// `cells` has each column's cell, and what the rows above have shown of the column. `fits` says whether the line has
/// the header's number of cells.
pub fn judge(cells: &[(&str, &Evidence)], fits: bool) -> Verdict {
    let cells: Vec<_> = cells.iter().map(|(cell, evidence)| (cell.trim(), *evidence)).collect();
    let filled: Vec<_> = (0..cells.len()).filter(|at| !cells[*at].0.is_empty()).collect();
    let Some(&first) = filled.first() else { return Verdict::Row };
    let (start, column) = cells[first];
    let starts_with_prose = is_prose(start) && column.is_at_odds_with(start);
    let is_remark = filled.len() == 1 && (start.split(' ').count() > 3 || start.contains(": "));
    let label = cells.iter().position(|(cell, _)| is_label(cell));
    if !fits {
        // A row that was cut short, or has a stray delimiter, starts as a row does.
        let is_other = starts_with_prose || is_remark && cells.len() > 2 || label == Some(first);
        return if is_other { Verdict::Trailer } else { Verdict::Row };
    }
    let gaps = cells.iter().enumerate().filter(|(_, (cell, column))| cell.is_empty() && !column.has_empty);
    let gaps: Vec<_> = gaps.map(|(at, _)| at).collect();
    let lacks_identity = gaps.iter().any(|at| *at == 0 || cells[*at].1.has_dates());
    let adds_up = cells.iter().any(|(cell, column)| column.adds_up_to(cell));
    match label {
        _ if starts_with_prose && (!gaps.is_empty() || label.is_some() || adds_up) => Verdict::Trailer,
        _ if lacks_identity && (label.is_some() || adds_up || is_remark) => Verdict::Trailer,
        Some(column) => Verdict::Labelled { column, adds_up },
        None if is_remark && gaps.len() > 1 => Verdict::Labelled { column: first, adds_up: false },
        None => Verdict::Row,
    }
}

/// As opposed to a code such as `A7`, which may stand among numbers.
fn is_prose(cell: &str) -> bool {
    let has_digit = cell.contains(|letter: char| letter.is_ascii_digit());
    cell.contains(char::is_alphabetic) && (!has_digit || cell.contains([' ', ':'])) && !NULLS.contains(&cell)
}

fn is_label(cell: &str) -> bool {
    TOTAL_WORDS.contains(&cell.trim_end_matches(':').to_lowercase().as_str())
}
