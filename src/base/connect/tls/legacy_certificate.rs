//! Certificates that OpenSSL makes by default and redis-cli accepts, but that the web's rules
//! refuse: those of version 1, and those that call themselves a CA, as a self-signed one does.

use tokio_rustls::rustls::CertificateError;
use tokio_rustls::rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use x509_cert::Version;
use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::{self, AnyRef, Decode, Encode, Reader, SliceReader};

pub struct Certificate {
    fields: CertificateInner<Raw>,
    /// As it was sent, since encoding the fields again need not give the bytes that were signed.
    signed_part: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        Self::decode(der).map_err(|_| CertificateError::BadEncoding)
    }

    fn decode(der: &[u8]) -> der::Result<Self> {
        let signed_part = SliceReader::new(AnyRef::from_der(der)?.value())?.tlv_bytes()?.to_vec();
        Ok(Self { fields: CertificateInner::from_der(der)?, signed_part })
    }

    pub fn is_version_one(&self) -> bool {
        self.fields.tbs_certificate().version() == Version::V1
    }

    /// The public key and its algorithm, in DER.
    pub fn key_info(&self) -> Result<Vec<u8>, CertificateError> {
        let key_info = self.fields.tbs_certificate().subject_public_key_info();
        key_info.to_der().map_err(|_| CertificateError::BadEncoding)
    }

    /// One of the issuers must have signed it directly, or be this very certificate.
    pub fn verify(
        &self,
        issuers: &[CertificateDer],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let signature = self.fields.signature().raw_bytes();
        let is_vouched_for = issuers.iter().flat_map(|der| Self::parse(der)).any(|issuer| {
            issuer.signed_part == self.signed_part
                || issuer.has_signed(&self.signed_part, signature, algorithms)
        });
        if !is_vouched_for {
            return Err(CertificateError::UnknownIssuer);
        }
        let validity = self.fields.tbs_certificate().validity();
        if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
            return Err(CertificateError::NotValidYet);
        }
        if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
            return Err(CertificateError::Expired);
        }
        Ok(())
    }

    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let key_info = self.fields.tbs_certificate().subject_public_key_info();
        let Ok(kind) = key_info.algorithm.to_der() else { return false };
        let key = key_info.subject_public_key.raw_bytes();
        algorithms.iter().any(|algorithm| {
            kind.ends_with(algorithm.public_key_alg_id().as_ref())
                && algorithm.verify_signature(key, message, signature).is_ok()
        })
    }
}
