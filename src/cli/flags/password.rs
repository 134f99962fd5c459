//! A password from a file or the environment, put into a URL that has none.

use std::env::{self, VarError};
use std::path::Path;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::error::{Error, Result};
use crate::model::read_text;

const VARIABLE: &str = "FLATLOAD_PASSWORD";

/// The file's password, or else the environment's.
pub fn find(file: Option<&Path>) -> Result<Option<String>> {
    match (file, env::var(VARIABLE)) {
        (Some(file), _) => read(file).map(Some).map_err(|error| error.during("the password file")),
        (None, Err(VarError::NotUnicode(_))) => Err(Error::invalid(format!("{VARIABLE} is not UTF-8"))),
        (None, password) => Ok(password.ok().filter(|password| !password.is_empty())),
    }
}

fn read(file: &Path) -> Result<String> {
    let text = read_text(file)?;
    match text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(&text) {
        "" => Err(Error::invalid(format!("{} is empty", file.display()))),
        password => Ok(password.to_owned()),
    }
}

/// Puts the password into the URL. Returns `None` if the URL has a password of its own, or names no user, as for a
/// login from a wallet.
pub fn put_into(url: &str, password: &str) -> Option<String> {
    let (scheme, location) = url.split_once("://")?;
    let (login, _) = location.split(['/', '?', '#']).next()?.rsplit_once('@')?;
    let user = login.strip_suffix(':').unwrap_or(login);
    let password = utf8_percent_encode(password, NON_ALPHANUMERIC);
    let server = &location[login.len()..];
    (!user.is_empty() && !user.contains(':')).then(|| format!("{scheme}://{user}:{password}{server}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_goes_only_where_a_user_lacks_one() {
        for (url, expected) in [
            ("mysql://etl@db:1/dwh?socket=/s", Some("mysql://etl:%40%25%2F@db:1/dwh?socket=/s")),
            ("mysql://etl:@db/dwh", Some("mysql://etl:%40%25%2F@db/dwh")),
            ("oracle://etl[dwh]@//db:1/dwh", Some("oracle://etl[dwh]:%40%25%2F@//db:1/dwh")),
            ("oracle://etl@DWH", Some("oracle://etl:%40%25%2F@DWH")),
            ("mysql://etl:own@db/dwh", None),
            ("mysql://db/dwh?ssl_ca=/a@b", None),
            ("oracle://etl/own@db/dwh", None),
            ("oracle://@DWH", None),
        ] {
            assert_eq!(put_into(url, "@%/").as_deref(), expected, "{url}");
        }
    }
}
