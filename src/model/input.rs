//! One of the places that a table's rows come from, and how they are written there.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::NaiveDate;
use encoding_rs::Encoding;

use super::{
    Column, DateRange, DateStyle, DayTemplate, FIRST_DAY, Field, Formula, Limit, PathTemplate, Secret,
    Source, folded,
};

#[derive(Debug)]
pub struct Input {
    pub supply: Supply,
    /// This is the decimal mark. Without one, each value's own spelling decides.
    pub decimal: Option<char>,
    pub dates: DateStyle,
    pub null: Vec<String>,
    /// Each pair is a column that the table reads, and the names that this input has for it.
    pub renamed: Vec<(String, Vec<String>)>,
    pub constants: Vec<(String, Constant)>,
    pub filter: Option<Formula>,
    /// These are the names of the fields that `filter` reads.
    pub filtered_by: Vec<String>,
    pub max_rejects: Limit,
    pub optional: bool,
    pub allow_empty: bool,
}

#[derive(Debug)]
pub enum Supply {
    Files(Files),
    Query(UserQuery),
    Calendar(Calendar),
}

/// Where an input has a field's text.
#[derive(Clone, Copy, Debug)]
pub enum Take<'a> {
    /// The text is in the first of these columns that the input has.
    Column(&'a [String]),
    Constant(&'a Constant),
    /// The value is derived from other fields.
    Derived,
    /// The input need not have the field, since only another input's `filter` reads it.
    Nothing,
}

/// A value that stands in for an input column.
#[derive(Clone, Debug)]
pub struct Constant {
    /// This is the constant as the warehouse file has it, with any `{date}` not yet filled in.
    pub text: String,
    pub value: DayTemplate,
}

/// A column that an input is asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted<'a> {
    /// The first of these names that the input has is used.
    pub names: Vec<&'a str>,
    pub may_lack: bool,
    pub is_time: bool,
}

impl<'a> Wanted<'a> {
    /// Asks for columns that have one name each, and must all be there.
    pub fn all(names: impl IntoIterator<Item = &'a str>) -> Vec<Self> {
        names.into_iter().map(|name| Self { names: vec![name], may_lack: false, is_time: false }).collect()
    }
}

#[derive(Debug, Default)]
pub struct Files {
    pub path: PathTemplate,
    pub format: Format,
    /// Without this, the end of each file's name decides.
    pub compression: Option<Compression>,
    pub encoding: Option<&'static Encoding>,
    /// These are the names of the columns, for a file that does not name them all itself.
    pub header: Option<Vec<String>>,
    pub skip_lines: u32,
    pub trailer_lines: u32,
    /// Whether Parquet's INT96 values are local times, and not instants.
    pub has_local_int96: bool,
}

#[derive(Debug)]
pub enum Format {
    /// Without a delimiter, the header decides.
    Csv {
        delimiter: Option<u8>,
    },
    /// Each column of `Files::header` has the range of its characters in `places`.
    Fixed {
        places: Vec<Range<usize>>,
    },
    JsonLines,
    /// Without a name, each child of the root is a row.
    Xml {
        record: Option<String>,
    },
    Excel {
        sheet: Option<String>,
    },
    Parquet,
    Dbf {
        dos_code_page: Option<u16>,
    },
}

impl Default for Format {
    fn default() -> Self {
        Self::Csv { delimiter: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

#[derive(Debug)]
pub struct UserQuery {
    pub sql: String,
    /// Without a URL, the query runs in the warehouse.
    pub url: Option<Secret>,
    /// These are the staging inputs that the query names.
    pub staged: Vec<Arc<StagingInput>>,
    /// Whether the user vouches for the views and routines that the query uses. If so, only `sql` is checked.
    pub trusts_definitions: bool,
}

/// Input that is landed in a table of its own, for queries to read.
#[derive(Debug)]
pub struct StagingInput {
    pub name: String,
    /// The source's first fields are the `columns`, in the same order.
    pub source: Source,
    pub columns: Vec<Column>,
    pub indexes: Vec<Vec<String>>,
}

#[derive(Debug)]
pub struct Calendar {
    pub days: DateRange,
    /// A fiscal year starts in this month.
    pub first_month: u32,
    /// Whether a fiscal year has the number of the year in which it starts, and not of that in which it ends.
    pub is_named_by_start: bool,
}

impl Files {
    /// Sets the encoding by its name. An error says what to write instead.
    pub fn set_encoding(&mut self, label: &str) -> Result<(), &'static str> {
        /// DOS wrote DBF files in these code pages, which `encoding_rs` lacks.
        const DOS_CODE_PAGES: [u16; 9] = [437, 737, 850, 852, 857, 860, 861, 863, 865];
        let page =
            DOS_CODE_PAGES.into_iter().find(|number| label.eq_ignore_ascii_case(&format!("cp{number}")));
        if page.is_some()
            && let Format::Dbf { dos_code_page } = &mut self.format
        {
            *dos_code_page = page;
            return Ok(());
        }
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        self.encoding = Some(encoding.ok_or("use a name such as utf-8, windows-1252 or utf-16le")?);
        Ok(())
    }
}

impl Compression {
    /// Returns the compression that the end of a file's name stands for, and the name without that end.
    pub fn of_name(name: &str) -> (Self, &str) {
        let (rest, extension) = name.rsplit_once('.').unwrap_or_default();
        match extension.to_lowercase().as_str() {
            "gz" | "gzip" => (Self::Gzip, rest),
            "zst" | "zstd" => (Self::Zstd, rest),
            _ => (Self::None, name),
        }
    }
}

impl Format {
    /// Returns the format that the end of a file's name stands for.
    pub fn of_name(name: &str) -> Self {
        let (_, extension) = Compression::of_name(name).1.rsplit_once('.').unwrap_or_default();
        match extension.to_lowercase().as_str() {
            "jsonl" | "ndjson" | "json" => Self::JsonLines,
            "xml" => Self::Xml { record: None },
            "xlsx" | "xlsm" | "xls" => Self::Excel { sheet: None },
            "parquet" | "pq" => Self::Parquet,
            "dbf" => Self::Dbf { dos_code_page: None },
            _ => Self::default(),
        }
    }
}

impl Input {
    /// Makes an input that has the default of every setting.
    pub fn new(supply: Supply) -> Self {
        Self {
            supply,
            decimal: None,
            dates: DateStyle::default(),
            null: Vec::new(),
            renamed: Vec::new(),
            constants: Vec::new(),
            filter: None,
            filtered_by: Vec::new(),
            max_rejects: Limit::Count(0),
            optional: false,
            allow_empty: false,
        }
    }

    pub fn take<'a>(&'a self, field: &'a Field) -> Take<'a> {
        fn find<'a, T>(pairs: &'a [(String, T)], field: &Field) -> Option<&'a T> {
            let named = |name: &String| pairs.iter().find(|(column, _)| folded(column) == folded(name));
            field.from.iter().chain([&field.name]).find_map(named).map(|(_, value)| value)
        }
        if field.derived.is_some() {
            Take::Derived
        } else if field.is_for_filters && !self.filtered_by.contains(&field.name) {
            Take::Nothing
        } else if let Some(constant) = find(&self.constants, field) {
            Take::Constant(constant)
        } else {
            Take::Column(find(&self.renamed, field).unwrap_or(&field.from))
        }
    }

    /// Lists the columns to ask of input that ends on `last_day`: one for each field that is read from a column.
    pub fn wanted<'a>(&'a self, fields: &'a [Field], last_day: NaiveDate) -> Vec<Wanted<'a>> {
        let wanted = |field: &'a Field| {
            let Take::Column(names) = self.take(field) else { return None };
            Some(Wanted {
                names: names.iter().map(String::as_str).collect(),
                may_lack: field.is_early(last_day),
                is_time: field.kind.is_temporal(),
            })
        };
        fields.iter().filter_map(wanted).collect()
    }

    /// Tells whether the input is lines of text, in which nothing but habit says how numbers are written.
    pub fn is_lines(&self) -> bool {
        matches!(&self.supply, Supply::Files(Files { format: Format::Csv { .. } | Format::Fixed { .. }, .. }))
    }

    /// Tells whether the input's format has numbers and dates of its own, besides text.
    pub fn is_typed(&self) -> bool {
        use Format::{Csv, Fixed, Xml};
        !matches!(&self.supply, Supply::Files(Files { format: Csv { .. } | Fixed { .. } | Xml { .. }, .. }))
    }

    pub fn may_have_trailer(&self) -> bool {
        use Format::{Csv, Excel, Fixed};
        matches!(&self.supply, Supply::Files(Files { format: Csv { .. } | Fixed { .. } | Excel { .. }, .. }))
    }

    /// Tells whether some of the rows come from a database, where a past day may have changed when it is read again.
    pub fn is_live(&self) -> bool {
        let Supply::Query(UserQuery { staged, .. }) = &self.supply else { return false };
        staged.is_empty() || staged.iter().flat_map(|staged| &staged.source.inputs).any(Self::is_live)
    }

    /// Lists the input's path, or the paths of the staging inputs that its query reads, each with whether it is
    /// optional.
    pub fn paths(&self) -> Vec<(&PathTemplate, bool)> {
        match &self.supply {
            Supply::Files(files) => vec![(&files.path, self.optional)],
            Supply::Query(query) => {
                query.staged.iter().flat_map(|staged| &staged.source.inputs).flat_map(Self::paths).collect()
            }
            Supply::Calendar(_) => Vec::new(),
        }
    }

    /// Lists the day's files that exist.
    pub fn files(&self, day: NaiveDate) -> Vec<PathBuf> {
        self.paths().into_iter().flat_map(|(path, _)| path.files(day)).collect()
    }

    /// Lists the paths at which the day needs a file and has none. Where a `ready` marker is missing, it lists the
    /// marker.
    pub fn lacks(&self, day: NaiveDate) -> impl Iterator<Item = PathBuf> {
        let is_left_out = self.optional && !self.exists(day);
        let lacking = self.paths().into_iter().filter(move |(path, optional)| {
            if *optional {
                return path.is_arriving(day);
            }
            !is_left_out && !path.exists(day)
        });
        lacking.map(move |(path, _)| path.awaited(day).unwrap_or_else(|| path.on(day)))
    }

    /// Tells whether some of the day's files are there, and still wait for their `ready` marker.
    pub fn is_arriving(&self, day: NaiveDate) -> bool {
        self.paths().iter().any(|(path, _)| path.is_arriving(day))
    }

    pub fn exists(&self, day: NaiveDate) -> bool {
        match &self.supply {
            // If an arriving input were left out, a day without its rows would count as loaded. So it counts as there,
            // and its missing marker refuses the day.
            _ if self.optional && self.is_arriving(day) => true,
            Supply::Files(files) => files.path.exists(day),
            // A query with only some of its staged files counts as there, so that the missing ones refuse the day.
            Supply::Query(_) if self.optional => {
                let paths = self.paths();
                paths.is_empty() || paths.iter().any(|(path, _)| path.exists(day))
            }
            _ => self.lacks(day).next().is_none(),
        }
    }

    /// Returns a hash that tells this input from the table's others, wherever it stands in their list.
    pub fn identity(&self) -> String {
        let place = match &self.supply {
            Supply::Files(files) => files.path.text_on(FIRST_DAY),
            Supply::Query(query) => query.sql.clone(),
            Supply::Calendar(_) => String::new(),
        };
        let constants: Vec<_> =
            self.constants.iter().map(|(name, constant)| [name, &constant.text]).collect();
        blake3::hash(serde_json::json!([place, constants]).to_string().as_bytes()).to_string()
    }

    /// Names the input for a message, without ever showing a URL. It is at `position` of the table's `among` inputs.
    pub fn name_on(&self, day: NaiveDate, position: usize, among: usize) -> String {
        match &self.supply {
            Supply::Files(files) => files.path.on(day).display().to_string(),
            Supply::Query(_) if among > 1 => format!("the query of source {}", position + 1),
            Supply::Query(_) => "the query".into(),
            Supply::Calendar(_) => "the calendar".into(),
        }
    }
}
