//! The one error type, whose kind decides the exit code, and the complaints about input from which errors are made.

use std::{fmt, io};

use crate::secret::masked;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The server, the network or the machine failed.
    Failed,
    /// The flags, the warehouse file or a table's design are wrong.
    Invalid,
    /// The input was refused, and its day is unchanged.
    Refused,
    /// Another run or a blocking transaction is in the way.
    Busy,
    /// A check of the warehouse or the server found something wrong.
    Found,
}

impl ErrorKind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::Refused => 3,
            Self::Busy => 4,
            Self::Found => 5,
        }
    }

    /// The word for this outcome in JSON and in the journal.
    pub fn status(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Invalid => "invalid",
            Self::Refused => "refused",
            Self::Busy => "busy",
            Self::Found => "found",
        }
    }
}

/// What happened, where code has to know that and no number of the server's says it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    /// The connection could not be made, or was lost.
    NoConnection,
    /// The server refused a connection because it has too many.
    TooManyConnections,
    /// The server did as it was asked, and warned.
    Warning,
    /// Another command holds the writer lock.
    WriterLockHeld,
    /// An input is not text in the encoding that it was read with.
    WrongEncoding,
    /// A line of an input is longer than the limit for a row.
    LineTooLong,
}

/// An error is shown as `activity: cause; remedy`, with each detail on a line of its own below that.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    /// What went wrong.
    pub cause: String,
    /// What the operator can do about it.
    pub remedy: Option<Box<str>>,
    /// What was being done, the outermost first.
    pub activities: Vec<String>,
    /// Further facts, such as the state in which the failure has left the warehouse.
    pub details: Vec<String>,
    /// The server's error number. Its text varies by release and language, so decisions use this.
    pub code: Option<u32>,
    pub symptom: Option<Symptom>,
    /// Whether the same command could well succeed a moment later.
    pub transient: bool,
    /// Whether the server ended a statement that has nothing wrong with it, because it was cancelled or met a limit.
    pub cut_short: bool,
    /// Whether the server's number says that a grant, a connection or a resource is lacking.
    pub lacks_means: bool,
}

impl Error {
    /// Secrets are masked in every text that an error takes, so that they reach no log, hook or journal.
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self {
            kind,
            cause: masked(cause.into()),
            remedy: None,
            activities: Vec::new(),
            details: Vec::new(),
            code: None,
            symptom: None,
            transient: false,
            cut_short: false,
            lacks_means: false,
        }
    }

    pub fn failed(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, cause)
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub fn busy(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Busy, cause)
    }

    pub fn found(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Found, cause)
    }

    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    /// A symptom that the error shows already is nearer to the cause, and stays.
    pub fn showing(self, symptom: Symptom) -> Self {
        Self { symptom: self.symptom.or(Some(symptom)), ..self }
    }

    pub fn shows(&self, symptom: Symptom) -> bool {
        self.symptom == Some(symptom)
    }

    /// Whether the error is about the connection, a grant or a resource, and so says nothing about the statement.
    pub fn is_operational(&self) -> bool {
        self.lacks_means || self.code.is_none() && self.shows(Symptom::NoConnection)
    }

    /// An error with a number of the server's. `remedy` is empty where there is none.
    pub fn of_server(kind: ErrorKind, code: u32, cause: &str, remedy: &str) -> Self {
        let error = Self { code: Some(code), ..Self::new(kind, cause) };
        if remedy.is_empty() { error } else { error.with_remedy(remedy) }
    }

    /// A remedy that the error has already stays in front of this one.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        let remedy = both_remedies(self.remedy, remedy.into());
        Self { remedy: Some(masked(remedy).into()), ..self }
    }

    /// Drops the remedy, where it does not fit the place in which the error is shown.
    pub fn without_remedy(self) -> Self {
        Self { remedy: None, ..self }
    }

    pub fn with_detail(mut self, detail: impl fmt::Display) -> Self {
        self.details.push(masked(detail.to_string()));
        self
    }

    pub fn with_details(self, details: impl IntoIterator<Item = impl fmt::Display>) -> Self {
        details.into_iter().fold(self, Self::with_detail)
    }

    /// Says what was being done, in front of all that the error says already.
    pub fn during(mut self, activity: impl fmt::Display) -> Self {
        self.activities.insert(0, masked(activity.to_string()));
        self
    }

    /// Drops the activities, where the error is told as part of a sentence that says what was being done.
    pub fn without_activities(self) -> Self {
        Self { activities: Vec::new(), ..self }
    }

    /// Replaces a piece of text wherever the error has it, and keeps all else.
    pub fn replacing(self, piece: &str, replacement: &str) -> Self {
        let replace = |text: &String| text.replace(piece, replacement);
        Self {
            cause: replace(&self.cause),
            remedy: self.remedy.map(|remedy| remedy.replace(piece, replacement).into()),
            activities: self.activities.iter().map(replace).collect(),
            details: self.details.iter().map(replace).collect(),
            ..self
        }
    }

    pub fn remedy(&self) -> Option<&str> {
        self.remedy.as_deref()
    }

    pub fn cause(&self) -> &str {
        &self.cause
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for activity in &self.activities {
            write!(f, "{activity}: ")?;
        }
        f.write_str(&self.cause)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "; {remedy}")?;
        }
        self.details.iter().try_for_each(|detail| write!(f, "\n  {detail}"))
    }
}

impl std::error::Error for Error {}

/// What is wrong with some input, from code that does not know the input's name or what the fault will lead to.
///
/// The cause completes a sentence about the input, as "is cut short" does. A caller that knows more puts the subject in
/// front with [`Complaint::about`], and makes an [`Error`] or the reason for a reject of it. It is shown as
/// `cause; remedy`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Complaint {
    pub cause: String,
    pub remedy: Option<Box<str>>,
    pub symptom: Option<Symptom>,
}

impl Complaint {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: None, symptom: None }
    }

    /// Says that the input cannot be read. A reader of bytes may have put a complaint of its own into `error`.
    pub fn unreadable(error: io::Error) -> Self {
        Self::carried_by(&error).about("cannot be read:")
    }

    /// The complaint that a reader of bytes has put into `error`, or else the text of that error.
    pub fn carried_by(error: &io::Error) -> Self {
        match error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            Some(complaint) => complaint.clone(),
            None => Self::new(error.to_string()),
        }
    }

    /// A remedy that the complaint has already stays in front of this one.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(both_remedies(self.remedy, remedy.into()).into()), ..self }
    }

    pub fn showing(self, symptom: Symptom) -> Self {
        Self { symptom: Some(symptom), ..self }
    }

    /// Puts the subject and a space in front of the cause.
    pub fn about(self, subject: impl fmt::Display) -> Self {
        Self { cause: format!("{subject} {}", self.cause), ..self }
    }

    /// Adds a further sentence to the remedy, or to the cause if there is no remedy.
    pub fn with_sentence(self, sentence: &str) -> Self {
        match &self.remedy {
            Some(remedy) => Self { remedy: Some(format!("{remedy}. {sentence}").into()), ..self },
            None => Self { cause: format!("{}. {sentence}", self.cause), ..self },
        }
    }

    pub fn into_error(self, kind: ErrorKind) -> Error {
        let error = Error { symptom: self.symptom, ..Error::new(kind, self.cause) };
        match self.remedy {
            Some(remedy) => error.with_remedy(remedy),
            None => error,
        }
    }
}

impl From<String> for Complaint {
    fn from(cause: String) -> Self {
        Self::new(cause)
    }
}

impl From<&str> for Complaint {
    fn from(cause: &str) -> Self {
        Self::new(cause)
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)?;
        match &self.remedy {
            Some(remedy) => write!(f, "; {remedy}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Complaint {}

fn both_remedies(first: Option<Box<str>>, second: String) -> String {
    match first {
        Some(first) => format!("{first}; {second}"),
        None => second,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replacing_text_keeps_every_field() {
        let error = Error::of_server(ErrorKind::Busy, 54, "x is locked", "free x")
            .during("reading x")
            .with_detail("x is unchanged")
            .showing(Symptom::Warning)
            .transient()
            .replacing("x", "y");
        assert_eq!(error.to_string(), "reading y: y is locked; free y\n  y is unchanged");
        assert_eq!((error.kind, error.code, error.remedy()), (ErrorKind::Busy, Some(54), Some("free y")));
        assert!(error.transient && error.shows(Symptom::Warning));
    }

    #[test]
    fn a_complaint_keeps_its_fields_on_its_way_through_a_reader() {
        let complaint =
            Complaint::new("it is `a; b`").with_remedy("send it again").showing(Symptom::LineTooLong);
        let error =
            Complaint::unreadable(io::Error::other(complaint)).about("in.gz").into_error(ErrorKind::Refused);
        assert_eq!(
            (error.cause(), error.remedy()),
            ("in.gz cannot be read: it is `a; b`", Some("send it again"))
        );
        assert!(error.shows(Symptom::LineTooLong));
    }
}
