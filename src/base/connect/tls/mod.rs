//! TLS, verified unless the user says otherwise.

mod legacy_certificate;
mod verifier;

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, Error, InconsistentKeys, RootCertStore,
};

use super::address;
use verifier::{Trust, Verifier};

#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    /// Without it or `ca_folder`, the system's roots are trusted.
    pub ca_file: Option<PathBuf>,
    pub ca_folder: Option<PathBuf>,
    /// The client's certificate file and key file.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
    pub insecure: bool,
}

#[derive(Clone)]
pub struct Tls {
    for_seeds: TlsConnector,
    for_announced: TlsConnector,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn new(options: &TlsOptions, seeds: &[String]) -> io::Result<Self> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no cmake")]
        let provider = Arc::new(ring::default_provider());
        let trust = (!options.insecure).then(|| trust(options).map(Arc::new)).transpose()?;
        let identity = options.identity.as_ref().map(|files| identity(files, &provider));
        let identity = identity.transpose()?.map(Arc::new);
        let seed_name = |seed: &String| server_name(address::host(seed)).ok();
        let connector = |is_for_seeds| {
            let verifier = Verifier {
                trust: trust.clone(),
                seed_names: seeds.iter().filter_map(seed_name).collect(),
                is_for_seeds,
                algorithms: provider.signature_verification_algorithms,
            };
            let builder = ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()
                .map_err(io::Error::other)?
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier));
            io::Result::Ok(TlsConnector::from(Arc::new(match &identity {
                Some(identity) => builder.with_client_cert_resolver(identity.clone()),
                None => builder.with_no_client_auth(),
            })))
        };
        Ok(Self {
            for_seeds: connector(true)?,
            for_announced: connector(false)?,
            server_name: options.server_name.as_deref().map(server_name).transpose()?,
        })
    }

    pub async fn wrap(
        &self,
        host: &str,
        is_seed: bool,
        socket: TcpStream,
    ) -> io::Result<TlsStream<TcpStream>> {
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok)?;
        let connector = if is_seed { &self.for_seeds } else { &self.for_announced };
        connector.connect(name, socket).await
    }
}

/// The cause and the cure, if it was TLS that failed.
pub fn explain_tls(error: &io::Error) -> Option<String> {
    let error = error.get_ref()?.downcast_ref::<Error>()?;
    Some(match error {
        Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented, ..
        }) => {
            // Each is written as `DnsName("name")` or `IpAddress(address)`.
            let name = presented.iter().find_map(|name| name.split(['(', ')']).nth(1));
            match name.map(|name| name.trim_matches('"')) {
                Some(name) => format!(
                    "its certificate is for {name}; if that is the server you mean, add --sni {}",
                    name.replace('*', "any")
                ),
                None => "its certificate names no host; name its CA with --cacert".to_owned(),
            }
        }
        Error::InvalidCertificate(
            CertificateError::Expired | CertificateError::ExpiredContext { .. },
        ) => "its certificate has expired; renew it, or look regardless with --insecure".to_owned(),
        Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "its certificate is not signed by a trusted CA; name the CA with --cacert".to_owned(),
        Error::InvalidCertificate(why) => {
            format!("its certificate is refused ({why}); check --cacert and this host's clock")
        }
        Error::AlertReceived(alert) => {
            format!("it ended the TLS handshake ({alert:?}); check --cert, --key and --sni")
        }
        _ => format!("it does not speak TLS ({error}); check the port, or leave out --tls"),
    })
}

fn server_name(host: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.to_owned())
        .map_err(|_| io::Error::other(format!("{host} is not a valid name for TLS")))
}

fn trust(options: &TlsOptions) -> io::Result<Trust> {
    let mut named = options.ca_file.as_deref().map(certificates).transpose()?.unwrap_or_default();
    if let Some(folder) = &options.ca_folder {
        let found = rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
        named.extend(some_certificates(found, folder)?);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match named.is_empty() {
        true => rustls_native_certs::load_native_certs().certs,
        false => named.clone(),
    });
    if roots.is_empty() {
        return Err(io::Error::other("no CA can be trusted here; name one with --cacert"));
    }
    Ok(Trust { roots, named })
}

fn identity(
    (certificate, key_file): &(PathBuf, PathBuf),
    provider: &CryptoProvider,
) -> io::Result<SingleCertAndKey> {
    let chain = certificates(certificate)?;
    let pem = std::fs::read(key_file).map_err(unusable(key_file))?;
    let key = PrivateKeyDer::from_pem_slice(&pem)
        .map_err(|_| unusable(key_file)("it holds no unencrypted PEM key; name one with --key"))?;
    let key = provider.key_provider.load_private_key(key).map_err(unusable(key_file))?;
    let identity = CertifiedKey::new(chain, key);
    // Other errors only say that rustls cannot read the certificate, which the server may.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(unusable(key_file)("it is not the key of the client's certificate"));
    }
    Ok(identity.into())
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    some_certificates(found.map_err(unusable(path))?, path)
}

fn some_certificates<T>(found: Vec<T>, path: &Path) -> io::Result<Vec<T>> {
    if found.is_empty() { Err(unusable(path)("it holds no PEM certificate")) } else { Ok(found) }
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> io::Error {
    move |cause| io::Error::other(format!("cannot use {}: {cause}", path.display()))
}
