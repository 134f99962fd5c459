//! Whom TLS trusts, and what to do when it fails.

use mysql_async::{DriverError, IoError, Opts, SslOpts};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{CertificateError, RootCertStore};

use super::errors::from_server;
use crate::error::{Error, Result};
use crate::model::read_bytes;

const ACCESS_DENIED: u32 = 1045;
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

/// Whether a login that failed with this number may have failed for lack of TLS. An account with REQUIRE SSL says no more
/// than that access is denied, and nor does MariaDB's `require_secure_transport`.
pub fn may_be_demanded(code: u32, options: &Opts) -> bool {
    code == ACCESS_DENIED && options.ssl_opts().is_none() && options.socket().is_none()
}

/// Explains a failure to connect. None where that has nothing to do with TLS.
pub fn explain(error: &mysql_async::Error, options: &Opts) -> Option<Error> {
    let is_unchecked = options.ssl_opts().is_some_and(SslOpts::accept_invalid_certs);
    Some(match error {
mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) if is_unchecked => {
Error::failed("the server offered TLS to an earlier connection, and no longer does")
}
mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => {
Error::failed("the URL asks for TLS, but the server does not offer it").with_remedy("give the server a certificate")
}
mysql_async::Error::Server(error) if error.code == INSECURE_TRANSPORT => {
Error::failed("the server accepts only TLS").with_remedy("do not turn it off in the URL")
}
mysql_async::Error::Server(error) if may_be_demanded(error.code.into(), options) => {
from_server(error.code.into(), &error.message).with_remedy("the connection has no TLS, on which the server may insist")
}
mysql_async::Error::Io(IoError::Io(error)) => match error.get_ref()?.downcast_ref()? {
fault if is_unchecked => Error::failed(format!("the server offers TLS, but it failed: {fault}")).with_remedy(
"give the server TLS 1.2 or later and an X.509 v3 certificate, or add ?require_ssl=false to the \
                     URL for plain text",
),
rustls::Error::InvalidCertificate(fault) => explain_certificate(fault),
other => Error::failed(format!("TLS failed: {other}")),
},
_ => return None,
})
}

fn explain_certificate(fault: &CertificateError) -> Error {
    use CertificateError::*;
    match fault {
        UnknownIssuer | BadSignature => Error::failed("the server's certificate is not trusted")
            .with_remedy("name the authority that signed it with ssl_ca=FILE in the URL"),
        NotValidForName | NotValidForNameContext { .. } => Error::failed(format!(
            "the server's certificate is not for this host name ({fault})"
        ))
        .with_remedy(
            "the URL's host must be in its subjectAltName, unless it has ssl_ca=FILE&ssl-mode=VERIFY_CA",
        ),
        Expired | ExpiredContext { .. } => {
            Error::failed("the server's certificate has expired").with_remedy("have it renewed")
        }
        _ => Error::failed(format!("the server's certificate is not trusted ({fault})"))
            .with_remedy("it must be a valid X.509 v3 server certificate, and not itself an authority"),
    }
}
