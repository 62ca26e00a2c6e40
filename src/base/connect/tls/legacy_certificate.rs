//! Certificates that OpenSSL makes by default and redis-cli accepts, but that the web's rules
//! refuse: those of version 1, and those that call themselves a CA, as a self-signed one does.

use tokio_rustls::rustls::CertificateError;
use tokio_rustls::rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};

use crate::base::clock::Timestamp;

const VERSION_TAG: u8 = 0xa0;

/// The parts of an X.509 certificate, each in DER.
pub struct Certificate {
    pub is_version_one: bool,
    pub key_info: Vec<u8>,
    signed_part: Vec<u8>,
    signature: Vec<u8>,
    validity: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        let [signed_part, _algorithm, signature] = members(der)?;
        let fields = all_members(&signed_part)?;
        let is_version_one = fields.first().is_some_and(|first| first[0] != VERSION_TAG);
        let Some([_serial, _algorithm, _issuer, validity, _subject, key_info, ..]) =
            fields.get(usize::from(!is_version_one)..)
        else {
            return Err(CertificateError::BadEncoding);
        };
        let (validity, key_info) = (validity.clone(), key_info.clone());
        Ok(Self { is_version_one, key_info, signed_part, signature, validity })
    }

    /// One of the issuers must have signed it directly, or be this very certificate.
    pub fn verify(
        &self,
        issuers: &[CertificateDer],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
        now: UnixTime,
    ) -> Result<(), CertificateError> {
        let signature = bits(&self.signature)?;
        let vouches = |issuer: Self| {
            issuer.signed_part == self.signed_part
                || issuer.has_signed(&self.signed_part, &signature, algorithms)
        };
        if !issuers.iter().filter_map(|issuer| Self::parse(issuer).ok()).any(vouches) {
            return Err(CertificateError::UnknownIssuer);
        }
        let [from, until] = members(&self.validity)?.map(|time| digits(&time));
        let now = Timestamp(now.as_secs() as i64 * 1000).for_file_name().replace('-', "");
        match () {
            () if now < from => Err(CertificateError::NotValidYet),
            () if now > until => Err(CertificateError::Expired),
            () => Ok(()),
        }
    }

    pub fn has_signed(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let Ok([kind, key]) = members(&self.key_info) else { return false };
        let Ok(key) = bits(&key) else { return false };
        algorithms.iter().any(|algorithm| {
            kind.ends_with(algorithm.public_key_alg_id().as_ref())
                && algorithm.verify_signature(&key, message, signature).is_ok()
        })
    }
}

fn all_members(sequence: &[u8]) -> Result<Vec<Vec<u8>>, CertificateError> {
    yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|member| member.read_der()))
        .map_err(|_| CertificateError::BadEncoding)
}

fn members<const COUNT: usize>(sequence: &[u8]) -> Result<[Vec<u8>; COUNT], CertificateError> {
    all_members(sequence)?.try_into().map_err(|_| CertificateError::BadEncoding)
}

fn bits(der: &[u8]) -> Result<Vec<u8>, CertificateError> {
    let bits = yasna::parse_der(der, |reader| reader.read_bitvec_bytes());
    bits.map(|(bytes, _)| bytes).map_err(|_| CertificateError::BadEncoding)
}

/// As `YYYYMMDDHHMMSS`. RFC 5280 writes the years from 1950 to 2049 with two digits.
fn digits(time: &[u8]) -> String {
    let text = String::from_utf8_lossy(time.get(2..).unwrap_or_default());
    match text.trim_end_matches('Z') {
        short if short.len() == 12 && short < "50" => format!("20{short}"),
        short if short.len() == 12 => format!("19{short}"),
        long => long.to_owned(),
    }
}
