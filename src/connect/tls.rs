//! TLS, verified unless the user says otherwise.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::address;

#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    /// Without it, the system's roots are trusted.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate file and key file.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub server_name: Option<String>,
    pub insecure: bool,
}

#[derive(Clone)]
pub struct Tls {
    connector: TlsConnector,
    server_name: Option<ServerName<'static>>,
}

impl Tls {
    pub fn new(options: &TlsOptions, seeds: &[String]) -> io::Result<Self> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but needs no cmake")]
        let provider = Arc::new(ring::default_provider());
        let chain = if options.insecure {
            None
        } else {
            let roots = Arc::new(trusted_roots(options.ca_file.as_deref())?);
            let builder = WebPkiServerVerifier::builder_with_provider(roots, provider.clone());
            Some(builder.build().map_err(|_| {
                io::Error::other("this host has no trusted certificates; name a CA with --cacert")
            })?)
        };
        let seed_name = |seed: &String| ServerName::try_from(address::host(seed).to_owned()).ok();
        let verifier = Verifier {
            chain,
            seed_names: seeds.iter().filter_map(seed_name).collect(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &options.identity {
            Some((certificate, key_file)) => {
                let key = PrivateKeyDer::from_pem_file(key_file).map_err(unusable(key_file))?;
                let config = builder.with_client_auth_cert(certificates(certificate)?, key);
                config.map_err(unusable(certificate))?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Self {
            connector: TlsConnector::from(Arc::new(config)),
            server_name: options.server_name.as_deref().map(server_name).transpose()?,
        })
    }

    pub async fn wrap(&self, host: &str, socket: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok)?;
        self.connector.connect(name, socket).await
    }
}

fn server_name(host: &str) -> io::Result<ServerName<'static>> {
    ServerName::try_from(host.to_owned())
        .map_err(|_| io::Error::other(format!("{host} is not a valid name for TLS")))
}

fn trusted_roots(ca_file: Option<&Path>) -> io::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match ca_file {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    Ok(roots)
}

fn certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let found =
        CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match found.map_err(unusable(path))? {
        none if none.is_empty() => Err(unusable(path)("it holds no PEM certificate")),
        some => Ok(some),
    }
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> io::Error {
    move |cause| io::Error::other(format!("cannot use {}: {cause}", path.display()))
}

/// Cluster nodes announce IPs while their certificate often has only the name that the user
/// typed, so a certificate that is valid for a seed's name is accepted from every node.
#[derive(Debug)]
struct Verifier {
    /// None with `--insecure`.
    chain: Option<Arc<WebPkiServerVerifier>>,
    seed_names: Vec<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        dialled: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(chain) = &self.chain else {
            return Ok(ServerCertVerified::assertion());
        };
        let verify = |name| chain.verify_server_cert(certificate, intermediates, name, ocsp, now);
        verify(dialled)
            .or_else(|error| self.seed_names.iter().find_map(|name| verify(name).ok()).ok_or(error))
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
