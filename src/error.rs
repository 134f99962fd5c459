//! The one error type. Its kind decides the exit code.

use std::fmt;

use crate::secret::masked;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The server, the network or the machine failed.
    Failed,
    /// Wrong flags, warehouse file or table design.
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
}

/// It is shown as `activity: cause; remedy`, with each detail on a line of its own below that.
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

    /// A symptom that it shows already is nearer to the cause, and stays.
    pub fn showing(self, symptom: Symptom) -> Self {
        Self { symptom: self.symptom.or(Some(symptom)), ..self }
    }

    pub fn shows(&self, symptom: Symptom) -> bool {
        self.symptom == Some(symptom)
    }

    /// An error with a number of the server's. `remedy` is empty where there is none.
    pub fn of_server(kind: ErrorKind, code: u32, cause: &str, remedy: &str) -> Self {
        let error = Self { code: Some(code), ..Self::new(kind, cause) };
        if remedy.is_empty() { error } else { error.with_remedy(remedy) }
    }

    /// A remedy that the error has already stays in front of this one.
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        let remedy = match &self.remedy {
            Some(first) => format!("{first}; {}", remedy.into()),
            None => remedy.into(),
        };
        Self { remedy: Some(masked(remedy).into()), ..self }
    }

    /// For an error whose remedy does not fit the place where it is shown.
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

    /// For an error that is told as part of a sentence which says what was being done.
    pub fn without_activities(self) -> Self {
        Self { activities: Vec::new(), ..self }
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
