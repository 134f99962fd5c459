//! Whom TLS trusts, and what to do when it fails.

use mysql_async::{DriverError, IoError, Opts, SslOpts};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{CertificateError, RootCertStore};

use super::errors::from_server;
use crate::error::{Error, Result};
use crate::model::read_bytes;

const ACCESS_DENIED: u16 = 1045;
const INSECURE_TRANSPORT: u16 = 3159;

/// The driver skips the check of the name only where the error's text has this word. rustls no longer writes it, but
/// quotes the name that it expected. It checks the name last, so no other fault is hidden.
const SKIPPED_NAME: &str = "NotValidForName";

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    /// The connection is safe from those who listen, but not from one who poses as the server.
    None,
    AllButName,
    All,
}

pub fn options(checks: Checks, authority: Option<&str>) -> Result<SslOpts> {
    let options = trusting(authority)?;
    Ok(match checks {
        Checks::None => options.with_danger_accept_invalid_certs(true),
        Checks::AllButName => options
            .with_danger_skip_domain_validation(true)
            .with_danger_tls_hostname_override(Some(SKIPPED_NAME)),
        Checks::All => options,
    })
}

/// Trusts only the certificates in the file `authority`, or without one the public authorities.
fn trusting(authority: Option<&str>) -> Result<SslOpts> {
    let Some(path) = authority else { return Ok(SslOpts::default()) };
    let pem = read_bytes(path.as_ref()).map_err(|error| error.during("ssl_ca"))?;
    let certificates = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
    match RootCertStore::empty().add_parsable_certificates(certificates.unwrap_or_default()) {
        (1.., 0) => {
            Ok(SslOpts::default().with_root_certs(vec![pem.into()]).with_disable_built_in_roots(true))
        }
        _ => Err(Error::invalid(format!(
            "ssl_ca: {path} must hold the authority's certificate as PEM, from a line -----BEGIN CERTIFICATE-----"
        ))),
    }
}

/// None where the failure to connect has nothing to do with TLS.
pub fn explain(error: &mysql_async::Error, options: &Opts) -> Option<Error> {
    let is_plain = options.ssl_opts().is_none() && options.socket().is_none();
    let is_unchecked = options.ssl_opts().is_some_and(SslOpts::accept_invalid_certs);
    let message = match error {
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) if is_unchecked => {
            "the server offered TLS to an earlier connection, and no longer does".into()
        }
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            "the URL asks for TLS, but the server does not offer it; give the server a certificate".into()
        }
        mysql_async::Error::Server(error) if error.code == INSECURE_TRANSPORT => {
            "the server accepts only TLS; do not turn it off in the URL".into()
        }
        // An account with REQUIRE SSL says no more than this, and nor does MariaDB's `require_secure_transport`.
        mysql_async::Error::Server(error) if error.code == ACCESS_DENIED && is_plain => {
            let mut error = from_server(error.code.into(), &error.message);
            error = error.with_remedy("the connection has no TLS, on which the server may insist");
            return Some(error);
        }
        mysql_async::Error::Io(IoError::Io(error)) => match error.get_ref()?.downcast_ref()? {
            fault if is_unchecked => format!(
                "the server offers TLS, but it failed: {fault}; give the server TLS 1.2 or later and an X.509 v3 \
                 certificate, or add ?require_ssl=false to the URL for plain text"
            ),
            rustls::Error::InvalidCertificate(fault) => certificate(fault),
            other => format!("TLS failed: {other}"),
        },
        _ => return None,
    };
    Some(Error::failed(message))
}

fn certificate(fault: &CertificateError) -> String {
    use CertificateError::*;
    match fault {
        UnknownIssuer | BadSignature => {
            "the server's certificate is not trusted; name the authority that signed it with ssl_ca=FILE in the URL"
                .into()
        }
        NotValidForName | NotValidForNameContext { .. } => format!(
            "the server's certificate is not for this host name ({fault}); \
             the URL's host must be in its subjectAltName, unless it has ssl_ca=FILE&ssl-mode=VERIFY_CA"
        ),
        Expired | ExpiredContext { .. } => "the server's certificate has expired; have it renewed".into(),
        _ => format!(
            "the server's certificate is not trusted ({fault}); it must be a valid X.509 v3 server certificate, \
             and not itself an authority"
        ),
    }
}
