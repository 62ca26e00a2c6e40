//! Which certificates are accepted from a server.

use std::sync::Arc;

use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use tokio_rustls::rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key,
};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

use super::legacy_certificate::Certificate;

#[derive(Debug)]
pub struct Trust {
    pub roots: RootCertStore,
    /// The roots, if the user named them. Empty if they are the system's.
    pub named: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct Verifier {
    /// None with `--insecure`.
    pub trust: Option<Arc<Trust>>,
    pub seed_names: Vec<ServerName<'static>>,
    /// Whether it checks the addresses that the user typed, or those that servers announce.
    pub is_for_seeds: bool,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Nodes announce IPs while their certificates have names, so a seed's name does for any node.
    /// Under the user's own CA a name is not needed where there is none to compare: in an announced
    /// address, or in a certificate without names. redis-cli never compares them.
    fn check_name(
        &self,
        certificate: &ParsedCertificate,
        dialled: &ServerName,
        trust: &Trust,
    ) -> Result<(), Error> {
        let Err(error) = verify_server_name(certificate, dialled) else { return Ok(()) };
        let is_nameless = matches!(
            &error,
            Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. })
                if presented.is_empty()
        );
        let is_excused = !trust.named.is_empty() && (is_nameless || !self.is_for_seeds);
        let names_a_seed =
            self.seed_names.iter().any(|name| verify_server_name(certificate, name).is_ok());
        if is_excused || names_a_seed { Ok(()) } else { Err(error) }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        intermediates: &[CertificateDer],
        dialled: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let (legacy, algorithms) = (Certificate::parse(der)?, self.algorithms.all);
        if legacy.is_version_one() {
            legacy.verify(&trust.named, algorithms, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        let certificate = ParsedCertificate::try_from(der)?;
        match verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &trust.roots,
            intermediates,
            now,
            algorithms,
        ) {
            Err(error) if calls_itself_a_ca(&error) || trust.named.contains(der) => {
                legacy.verify(&trust.named, algorithms, now)?
            }
            other => other?,
        }
        self.check_name(&certificate, dialled, trust).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let certificate = Certificate::parse(der)?;
        let is_signed = self.algorithms.mapping.iter().any(|(scheme, algorithms)| {
            *scheme == signed.scheme
                && certificate.has_signed(message, signed.signature(), algorithms)
        });
        is_signed
            .then(HandshakeSignatureValid::assertion)
            .ok_or(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key_info = Certificate::parse(der)?.key_info()?.into();
        verify_tls13_signature_with_raw_key(message, &key_info, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn calls_itself_a_ca(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}
