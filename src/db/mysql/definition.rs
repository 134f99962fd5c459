//! What SHOW CREATE TABLE says, for DDL that must repeat all that it does not change.

use super::Mysql;
use crate::db::{Dialect, Query, Session, Sql};
use crate::error::{Error, Result};
use crate::model::ColumnType::LongText;

pub struct Definition {
    /// The columns, keys and constraints between the brackets, which have a line each.
    lines: Vec<String>,
    options: String,
    partitioning: String,
}

impl Definition {
    pub fn read(server: Mysql, session: &mut Session, table: &str) -> Result<Self> {
        let query = Query::new(format!("SHOW CREATE TABLE {}", server.table(table)), vec![LongText; 2]);
        let statement = session.collect(&query, |row| row[1].as_text().map(str::to_owned))?.concat();
        Self::parse(&statement).ok_or_else(|| Self::unreadable(table))
    }

    pub fn unreadable(table: &str) -> Error {
        Error::failed(format!("cannot make sense of SHOW CREATE TABLE for {table}"))
    }

    fn parse(statement: &str) -> Option<Self> {
        let mut shown = cut(statement, |letter| letter == '\n').skip(1);
        let mut lines = Vec::new();
        let options = loop {
            let line = shown.next()?;
            match line.strip_prefix(')') {
                Some(options) => break options.replace(" = ", "="),
                None => lines.push(line.strip_suffix(',').unwrap_or(line).trim_start().to_owned()),
            }
        };
        Some(Self { lines, options, partitioning: shown.collect() })
    }

    pub fn has_default_partition(&self, quoted_name: &str) -> bool {
        self.partitioning.contains(&format!("PARTITION {quoted_name} DEFAULT"))
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.lines.iter().map(String::as_str)
    }

    /// A statement for a table of that name with these `lines` and this one's options, but without its partitions.
    pub fn statement(&self, quoted_name: &str, lines: &[Sql]) -> Sql {
        format!("CREATE TABLE {quoted_name} (\n  {}\n){}", lines.join(",\n  "), self.options)
    }

    /// The rest of the column or the key that starts with `head`.
    pub fn after(&self, head: &str) -> Result<&str> {
        let rest = self.lines().find_map(|line| line.strip_prefix(head));
        rest.ok_or_else(|| Error::failed(format!("SHOW CREATE TABLE does not show {head}")))
    }

    /// The key that starts with `head`, with one more part.
    pub fn key_with(&self, head: &str, part: &str) -> Result<Sql> {
        let rest = self.after(&format!("{head} ("))?;
        let mut depth = 0;
        let closes_key = |letter| {
            depth += i32::from(letter == '(') - i32::from(letter == ')');
            depth < 0
        };
        let (parts, options) = rest.split_at(cut(rest, closes_key).next().map_or(0, str::len));
        Ok(format!("{head} ({parts},{part}{options}"))
    }

    /// The table's options, most of which have the form NAME=value.
    pub fn options(&self) -> impl Iterator<Item = &str> {
        words(&self.options)
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options().find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }
}

/// Cuts SQL at each letter that passes `is_cut` and stands outside quotes.
fn cut(sql: &str, mut is_cut: impl FnMut(char) -> bool) -> impl Iterator<Item = &str> {
    let mut quote = None;
    let mut is_escaped = false;
    sql.split(move |letter| {
        match quote {
            _ if std::mem::take(&mut is_escaped) => {}
            Some('\'') if letter == '\\' => is_escaped = true,
            Some(open) if letter == open => quote = None,
            Some(_) => {}
            None if ['\'', '`'].contains(&letter) => quote = Some(letter),
            None => return is_cut(letter),
        }
        false
    })
}

/// A CHECK constraint's line without its name, which no second table may have. None for any other line.
pub fn unnamed_check(line: &str) -> Option<Sql> {
    let rest = words(line.strip_prefix("CONSTRAINT ")?).skip(1).collect::<Vec<_>>().join(" ");
    rest.starts_with("CHECK ").then_some(rest)
}

fn words(sql: &str) -> impl Iterator<Item = &str> {
    cut(sql, |letter| letter == ' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brackets_in_names_and_comments_do_not_end_a_key() {
        let shown = "CREATE TABLE `t` (\n  `a)` varchar(9) NOT NULL COMMENT 'x,',\n  \
                     UNIQUE KEY `u` (`a)`(4) DESC) USING BTREE COMMENT ':)'\n) ENGINE=MyISAM COMMENT='no AUTO_INCREMENT=3'";
        let definition = Definition::parse(shown).unwrap();
        assert_eq!(definition.after("`a)` varchar(9)").unwrap(), " NOT NULL COMMENT 'x,'");
        assert_eq!(
            definition.key_with("UNIQUE KEY `u`", "`d`").unwrap(),
            "UNIQUE KEY `u` (`a)`(4) DESC,`d`) USING BTREE COMMENT ':)'"
        );
        assert_eq!(["ENGINE", "AUTO_INCREMENT"].map(|name| definition.option(name)), [Some("MyISAM"), None]);
    }
}
