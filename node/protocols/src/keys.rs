//! Ed25519 signatures, for whatever one member must be able to show to another.

use ed25519_dalek::{Signer as _, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::{Incarnation, Membership};

const KEY_PURPOSE: &str = "quorate.dev v1 signing key";

/// The default verifies nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey([u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature([[u8; 32]; 2]);

#[derive(Clone)]
pub struct Signer(SigningKey);

/// Something that can be signed. Its purpose is signed with it, so that no signature serves another.
pub trait Statement: Serialize {
    const PURPOSE: &'static str;
}

/// Who a member is, and what it needs to prove that to third parties.
#[derive(Clone)]
pub struct Identity {
    pub incarnation: Incarnation,
    pub signer: Signer,
    /// A gateway's.
    pub pass: Option<Pass>,
}

/// The operator's word that a key is a gateway's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pass {
    /// The same for every incarnation in one seat, so that the sessions do not grow with restarts.
    pub seat: Incarnation,
    pub key: PublicKey,
    signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signed<T> {
    pub by: Incarnation,
    pub statement: T,
    pub signature: Signature,
}

fn summary<T: Statement>(statement: &T) -> blake3::Hash {
    let bytes = postcard::to_stdvec(&(T::PURPOSE, statement));
    blake3::hash(&bytes.expect("a vector has room for anything"))
}

impl PublicKey {
    pub fn verifies(&self, statement: &impl Statement, signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_components(signature.0[0], signature.0[1]);
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(summary(statement).as_bytes(), &signature))
            .is_ok()
    }
}

impl Signer {
    /// `secret` is a private key of any kind, which this one then lasts as long as.
    pub fn derived_from(secret: &[u8]) -> Self {
        Self(SigningKey::from_bytes(&blake3::derive_key(KEY_PURPOSE, secret)))
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub fn sign(&self, statement: &impl Statement) -> Signature {
        let signature = self.0.sign(summary(statement).as_bytes());
        Signature([*signature.r_bytes(), *signature.s_bytes()])
    }
}

impl Identity {
    pub fn new(incarnation: Incarnation, secret: &[u8]) -> Self {
        Self { incarnation, signer: Signer::derived_from(secret), pass: None }
    }

    pub fn sign<T: Statement>(&self, statement: T) -> Signed<T> {
        let signature = self.signer.sign(&(self.incarnation, &statement));
        Signed { by: self.incarnation, statement, signature }
    }
}

impl Statement for PublicKey {
    const PURPOSE: &'static str = "gateway";
}

impl Pass {
    pub fn issue(operator: &Signer, name: &str, key: PublicKey) -> Self {
        let seat = Incarnation::hashed_from(name);
        Self { seat, key, signature: operator.sign(&(seat, &key)) }
    }

    pub fn is_from(&self, operator: &PublicKey) -> bool {
        operator.verifies(&(self.seat, &self.key), &self.signature)
    }
}

/// A member signs its name too, so one that claims another's key gains nothing by it.
impl<T: Statement> Statement for (Incarnation, &T) {
    const PURPOSE: &'static str = T::PURPOSE;
}

impl<T: Statement> Signed<T> {
    pub fn is_by_voter_of(&self, membership: &Membership) -> bool {
        let signer = membership.get(self.by).filter(|member| member.voter);
        signer.is_some_and(|it| it.key.verifies(&(self.by, &self.statement), &self.signature))
    }
}
