//! A `mysql://` URL as the driver's options.
//!
//! Messages never quote the login or an option's value, apart from a path.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mysql_async::{Opts, OptsBuilder};
use percent_encoding::percent_decode_str;

use super::peers::Peers;
use super::tls::{self, Checks};
use crate::error::{Error, Result};

/// The silence after which the system asks whether the server's machine is still there. That also keeps a firewall
/// from forgetting an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(30);

/// The clones of an address share what its connections find out.
#[derive(Clone)]
pub struct Address {
    options: Opts,
    /// Whether to use TLS. Where the URL does not say, the first connection settles it for all the others.
    pub uses_tls: Arc<OnceLock<bool>>,
    pub peers: Arc<Peers>,
    /// Whether the URL rules out LOAD DATA LOCAL, which a proxy may not pass on.
    pub forbids_infile: bool,
}

impl Address {
    /// `location` is the URL without its scheme.
    pub fn parse(location: &str, schema: Option<&str>) -> Result<Self> {
        let malformed = || {
            Error::invalid("the URL must have the form mysql://user:password@host:port/database?option=value&option=value").with_remedy("within a part, write / ? # % @ as %2F %3F %23 %25 %40")
        };
        // A later `@` shows that a password has spilled into the other parts. A stray `#` or `=` hides an option.
        let (place, query) = location.split_once('?').unwrap_or((location, ""));
        let (_, path) = place.split_once('/').ok_or_else(malformed)?;
        if location.contains('#') || path.contains(['@', '=']) || query.contains('@') {
            return Err(malformed());
        }
        let base = Opts::from_url(&format!("mysql://{place}")).map_err(|_| malformed())?;
        let database = base.db_name().ok_or_else(malformed)?;
        let options = Options::parse(query)?;
        let tls =
            options.checks().map(|checks| tls::options(checks, options.authority.as_deref())).transpose()?;
        let uses_tls = match options.checks() {
            Some(Checks::None) => OnceLock::new(),
            checks => OnceLock::from(checks.is_some()),
        };
        let driver = OptsBuilder::from_opts(base.clone())
            .ip_or_hostname(base.ip_or_hostname().trim_matches(['[', ']']))
            .db_name(Some(schema.unwrap_or(database)))
            .ssl_opts(tls)
            .socket(options.socket)
            .tcp_keepalive(Some(KEEPALIVE))
            // The driver would otherwise leave a tunnel's port for the socket of some local server.
            .prefer_socket(false);
        Ok(Self {
            options: driver.into(),
            uses_tls: uses_tls.into(),
            peers: Arc::default(),
            forbids_infile: options.forbids_infile,
        })
    }

    /// The driver's options for the next connection.
    pub fn options(&self) -> Opts {
        if self.uses_tls.get() == Some(&false) {
            return OptsBuilder::from_opts(self.options.clone()).ssl_opts(None).into();
        }
        self.options.clone()
    }

    /// Where the server is, for messages.
    pub fn place(&self) -> String {
        let by_network = || format!("{}:{}", self.options.ip_or_hostname(), self.options.tcp_port());
        self.options.socket().map_or_else(by_network, str::to_owned)
    }
}

#[derive(Debug, Default)]
struct Options {
    asks_for_tls: bool,
    turns_tls_off: bool,
    says_verify_ca: bool,
    says_verify_identity: bool,
    authority: Option<String>,
    socket: Option<String>,
    forbids_infile: bool,
}

impl Options {
    /// What is checked of the certificate, or None for a connection without TLS. With a public authority, a certificate
    /// for another name proves nothing.
    fn checks(&self) -> Option<Checks> {
        if self.turns_tls_off || self.socket.is_some() {
            None
        } else if !self.asks_for_tls {
            Some(Checks::None)
        } else if self.says_verify_ca && !self.says_verify_identity && self.authority.is_some() {
            Some(Checks::AllButName)
        } else {
            Some(Checks::All)
        }
    }

    /// Other clients' ways to ask for TLS are understood.
    fn parse(query: &str) -> Result<Self> {
        let mut options = Self::default();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = percent_decode_str(value).decode_utf8_lossy();
            let path = || match value.as_ref() {
                "" => Err(Error::invalid(format!("the URL option `{name}` needs a path"))),
                path => Ok(Some(path.to_owned())),
            };
            match folded(name).as_str() {
                "socket" => options.socket = path()?,
                "localinfile" => match folded(&value).as_str() {
                    "true" | "1" => {}
                    "false" | "0" => options.forbids_infile = true,
                    _ => {
                        return Err(Error::invalid(format!("the URL option `{name}` must be true or false")));
                    }
                },
                "sslca" | "sslrootcert" => {
                    options.asks_for_tls = true;
                    options.authority = path()?;
                }
                "requiressl" | "sslmode" | "usessl" | "ssl" | "tls" => match folded(&value).as_str() {
                    "true" | "1" | "require" | "required" => options.asks_for_tls = true,
                    "verifyca" => {
                        options.asks_for_tls = true;
                        options.says_verify_ca = true;
                    }
                    "verifyidentity" | "verifyfull" => {
                        options.asks_for_tls = true;
                        options.says_verify_identity = true;
                    }
                    "prefer" | "preferred" => {}
                    "false" | "0" | "disable" | "disabled" => options.turns_tls_off = true,
                    _ => {
                        let cause = format!("the URL option `{name}` cannot have this value");
                        return Err(Error::invalid(cause).with_remedy(
"write require_ssl=true or require_ssl=false, or leave it out to use TLS wherever the \
                             server offers it",
));
                    }
                },
                "password" | "pwd" => {
                    return Err(Error::invalid(format!("the URL cannot have the option `{name}`"))
                        .with_remedy("use --password-file or FLATLOAD_PASSWORD"));
                }
                _ => {
                    return Err(Error::invalid(format!("the URL has the unknown option `{name}`"))
                        .with_remedy("the options are require_ssl=true, ssl_ca=FILE, socket=FILE and local_infile=false"));
                }
            }
        }
        if options.asks_for_tls && options.turns_tls_off {
            return Err(
                Error::invalid("the URL both asks for TLS and turns it off").with_remedy("remove one option")
            );
        }
        // The driver would announce TLS, and then go on in plain text.
        if options.asks_for_tls && options.socket.is_some() {
            return Err(Error::invalid("the URL asks for TLS on a `socket`, which has none")
                .with_remedy("remove one option"));
        }
        Ok(options)
    }
}

fn folded(word: &str) -> String {
    word.to_lowercase().replace(['-', '_'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_part_reaches_the_driver() {
        let options = Address::parse("e%40l:p@%2Fw@[::1]:3310/dwh", None).unwrap().options();
        assert_eq!([options.user(), options.pass(), options.db_name()], ["e@l", "p@/w", "dwh"].map(Some));
        assert_eq!((options.ip_or_hostname(), options.tcp_port()), ("::1", 3310));
        assert_eq!(options.tcp_keepalive(), Some(KEEPALIVE));
        assert_eq!(Options::parse("ssl-ca=/c++/a%40b.pem").unwrap().authority.unwrap(), "/c++/a@b.pem");
    }

    #[test]
    fn only_verify_ca_with_an_authority_skips_the_name() {
        for (query, checks) in [
            ("", Some(Checks::None)),
            ("ssl-mode=PREFERRED", Some(Checks::None)),
            ("ssl-mode=DISABLED", None),
            ("socket=/s", None),
            ("ssl_ca=a&ssl-mode=VERIFY_CA", Some(Checks::AllButName)),
            ("ssl_ca=a&ssl-mode=PREFERRED", Some(Checks::All)),
            ("ssl_ca=a&ssl-mode=VERIFY_IDENTITY&sslmode=verify-ca", Some(Checks::All)),
        ] {
            assert_eq!(Options::parse(query).unwrap().checks(), checks, "{query}");
        }
    }

    #[test]
    fn every_way_to_ask_for_tls_checks_the_chain_and_the_name() {
        for query in [
            "require_ssl=true",
            "ssl-mode=VERIFY_IDENTITY",
            "sslMode=REQUIRED",
            "sslmode=verify-ca",
            "useSSL=true",
        ] {
            let address = Address::parse(&format!("etl@db/dwh?{query}"), None).unwrap();
            assert_eq!(address.uses_tls.get(), Some(&true), "{query}");
            let options = address.options();
            let tls = options.ssl_opts().expect(query);
            assert!(!tls.accept_invalid_certs() && !tls.skip_domain_validation(), "{query}");
        }
    }

    #[test]
    fn a_mistake_is_named_without_the_password() {
        for (location, word) in [
            ("etl:Secret9@db/dwh?charset=utf8", "`charset`"),
            ("etl:Secret9@db/dwh?require_ssl=true&verify_ca=false", "`verify_ca`"),
            ("etl:Secret9@db/dwh?ssl-mode=skip-verify", "require_ssl=true"),
            ("etl:Secret9@db/dwh?require_ssl", "require_ssl=true"),
            ("etl:Secret9@db/dwh?local_infile=no", "true or false"),
            ("etl:Secret9@db/dwh?ssl_ca=", "needs a path"),
            ("etl:Secret9@db/dwh?ssl_ca=ca.pem&require_ssl=false", "turns it off"),
            ("etl:Secret9@db/dwh?require_ssl=true&socket=/s", "`socket`"),
            ("etl@db/dwh?password=Secret9", "FLATLOAD_PASSWORD"),
            ("etl@db/dwh?require_ssl=true;password=Secret9", "require_ssl=true"),
            ("etl:Secret9@db/dwh&require_ssl=true", "the form"),
            ("etl:Secret9@db/dwh#require_ssl=true", "the form"),
            ("etl:1/x?Secret9@db/dwh", "%2F"),
            ("etl:x@Secret9/x@db/dwh", "%2F"),
            ("etl:Secret9@db/", "the form"),
        ] {
            let message = Address::parse(location, None).err().expect(location).to_string();
            assert!(message.contains(word) && !message.contains("Secret9"), "{location}: {message}");
        }
    }
}
