//! An `oracle://` URL as the login and the connect string that the client library takes.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

/// These ask for a keepalive after a minute of silence, and limit connecting to so many seconds. The client library's
/// limit on a call is of no use, since it would also end a long index build.
const LIVENESS: [(&str, u32); 2] = [("expire_time", 1), ("connect_timeout", 60)];
const DESCRIPTION: &str = "(description=";

#[derive(Clone, PartialEq)]
pub struct Address {
    /// With no password, a wallet or the operating system vouches for the session.
    pub user: String,
    pub password: String,
    pub connect_string: String,
}

impl Address {
    pub fn parse(location: &str) -> Result<Self> {
        // No part is quoted, since in a malformed URL any of them may be the password.
        Self::split(location).map(Self::kept_alive).ok_or_else(|| {
            Error::invalid(
"the URL must have the form oracle://user:password@host:port/service, oracle://user:password@ALIAS, \
                 or oracle://@ALIAS for a login from a wallet",
).with_remedy("in a password, write % as %25")
        })
    }

    /// Adds the settings that the URL does not have. An alias takes none.
    fn kept_alive(mut self) -> Self {
        let text = &mut self.connect_string;
        for (name, value) in LIVENESS {
            let lower = text.to_ascii_lowercase();
            if lower.split(['?', '&', '(', '=', ' ']).any(|word| word == name) {
                continue;
            }
            if lower.starts_with(DESCRIPTION) {
                text.insert_str(DESCRIPTION.len(), &format!("({name}={value})"));
            } else if lower.starts_with("//") || lower.starts_with("tcps://") {
                text.push(if lower.contains('?') { '&' } else { '?' });
                text.push_str(&format!("{name}={value}"));
            }
        }
        self
    }

    fn split(location: &str) -> Option<Self> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8().ok().map(String::from);
        let (login, server) = location.rsplit_once('@')?;
        // SQL*Plus has taught people `user/password`.
        let (user, password) = login.split_once([':', '/']).unwrap_or((login, ""));
        let (place, options) = server.split_once('?').unwrap_or((server, ""));
        let (protocols, options): (Vec<_>, Vec<_>) = options
            .split('&')
            .filter(|option| !option.is_empty())
            .partition(|option| option.starts_with("protocol="));
        let protocol = match protocols.as_slice() {
            [] | ["protocol=tcp"] => "//",
            ["protocol=tcps"] => "tcps://",
            _ => return None,
        };
        let is_whole = place.starts_with('(') || !place.contains([':', '/']);
        let connect_string = match place.trim_start_matches('/') {
            "" => return None,
            // An alias or a descriptor has its own options, and one given here would go unheeded.
            _ if is_whole && server != place => return None,
            _ if is_whole => place.to_owned(),
            place if options.is_empty() => format!("{protocol}{place}"),
            place => format!("{protocol}{place}?{}", options.join("&")),
        };
        let (user, password) = (decoded(user)?, decoded(password)?);
        // A wallet supplies the user too. Beside it, only `[owner]` may be named, to act as its proxy.
        if password.is_empty() && !user.is_empty() && !(user.starts_with('[') && user.ends_with(']')) {
            return None;
        }
        Some(Self { user, password, connect_string: decoded(&connect_string)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_login_and_connect_string() {
        for (location, expected) in [
            ("etl:p%25w@db:1521/dwh", ["etl", "p%w", "//db:1521/dwh"]),
            ("etl:p@s/s:?@db/dwh", ["etl", "p@s/s:?", "//db/dwh"]),
            ("etl/pw@//db/dwh", ["etl", "pw", "//db/dwh"]),
            ("etl[dwh]:pw@DWH_PROD", ["etl[dwh]", "pw", "DWH_PROD"]),
            ("@DWH_PROD", ["", "", "DWH_PROD"]),
            ("/@DWH_PROD", ["", "", "DWH_PROD"]),
            ("[dwh]@DWH_PROD", ["[dwh]", "", "DWH_PROD"]),
            (
                "e:p@db:2484/dwh?protocol=tcps&wallet_location=/w",
                ["e", "p", "tcps://db:2484/dwh?wallet_location=/w"],
            ),
            ("e:p@(DESCRIPTION=(ADDRESS=(HOST=::1)))", ["e", "p", "(DESCRIPTION=(ADDRESS=(HOST=::1)))"]),
        ] {
            let Address { user, password, connect_string } = Address::split(location).expect(location);
            assert_eq!([user, password, connect_string], expected);
        }
    }

    #[test]
    fn keepalive_and_a_limit_on_connecting_are_added_unless_the_url_has_its_own() {
        for (server, expected) in [
            ("db/dwh", "//db/dwh?expire_time=1&connect_timeout=60"),
            ("db/dwh?EXPIRE_TIME=5", "//db/dwh?EXPIRE_TIME=5&connect_timeout=60"),
            ("(DESCRIPTION=(CONNECT_TIMEOUT=9))", "(DESCRIPTION=(expire_time=1)(CONNECT_TIMEOUT=9))"),
            ("DWH_PROD", "DWH_PROD"),
        ] {
            assert_eq!(Address::parse(&format!("e:p@{server}")).unwrap().connect_string, expected);
        }
    }

    #[test]
    fn a_malformed_url_is_refused_without_being_quoted() {
        for location in [
            "etl:Secret9",
            "etl:Secret9@",
            "e:Secret9@db/x?protocol=ssl",
            "e:Secret9@DWH?protocol=tcps",
            "Secret9@DWH",
        ] {
            let error = Address::parse(location).err().expect(location);
            assert!(!error.to_string().contains("Secret9"), "{error}");
        }
    }
}
