//! Whether a line at the end of a sample could be a row.

use super::column::Evidence;
use crate::source::parsers::NULLS;

const LABELS: [&str; 13] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "subtotal",
    "trailer",
    "trl",
    "count",
    "end",
    "eof",
    "end of file",
];
/// Within a longer text, these words mark a total only if a sum backs them.
const TOTAL_WORDS: [&str; 4] = ["total", "sum", "gesamt", "all "];
/// Among fewer values than this, the last is often the sum by chance.
const MANY: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Row,
    Trailer,
    /// The line starts with text where the rows have numbers or dates, as a row with an odd key may.
    Doubtful,
    /// The line could be read as a row, but that column of it reads like a total or a remark.
    Labelled {
        column: usize,
        is_sure: bool,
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
    let summed =
        cells.iter().find(|(cell, column)| column.adds_up_to(cell)).map(|(_, column)| column.values_in_file);
    let says_total = TOTAL_WORDS.iter().any(|word| start.to_lowercase().contains(word));
    let is_total = label.is_some() || summed.is_some() && (says_total || lacks_identity);
    let has_date = cells
        .iter()
        .any(|(cell, column)| column.has_dates() && !cell.is_empty() && !column.is_at_odds_with(cell));
    match label {
        _ if starts_with_prose
            && (is_total || filled.len() == 1 || column.has_dates() && !gaps.is_empty()) =>
        {
            Verdict::Trailer
        }
        _ if lacks_identity && (is_total || is_remark) => Verdict::Trailer,
        _ if starts_with_prose => Verdict::Doubtful,
        Some(column) => Verdict::Labelled { column, is_sure: summed.is_some() },
        None if is_total => Verdict::Labelled { column: first, is_sure: true },
        None if is_remark && gaps.len() > 1 || summed >= Some(MANY) && is_prose(start) && !has_date => {
            Verdict::Labelled { column: first, is_sure: false }
        }
        None => Verdict::Row,
    }
}

/// Whether the cell has words, as opposed to a code such as `A7`, which may stand among numbers.
fn is_prose(cell: &str) -> bool {
    let has_digit = cell.contains(|letter: char| letter.is_ascii_digit());
    let is_phrase = cell.contains(char::is_alphabetic) && cell.contains([' ', ':']);
    (!has_digit || is_phrase) && !NULLS.contains(&cell)
}

fn is_label(cell: &str) -> bool {
    LABELS.contains(&cell.trim_end_matches(':').to_lowercase().as_str())
}
