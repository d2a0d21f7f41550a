//! LtHash (Bellare and Micciancio): a hash of a set that follows insertions and removals.

use std::sync::Arc;

use aes::Aes256Enc;
use ctr::Ctr32LE;
use ctr::cipher::{KeyIvInit, StreamCipher};

use crate::Digest;

const LANES: usize = 1024;

/// The lane-wise sum of the expanded elements. 65,536 copies of one element cancel, so elements
/// must be distinct.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct LtHash(Arc<[[u8; 2]; LANES]>);

impl Default for LtHash {
    fn default() -> Self {
        Self(Arc::new([[0; 2]; LANES]))
    }
}

impl LtHash {
    pub fn insert(&mut self, element: &[u8]) {
        self.combine(element, u16::wrapping_add);
    }

    pub fn remove(&mut self, element: &[u8]) {
        self.combine(element, u16::wrapping_sub);
    }

    /// A digest of the set together with `rest`, the part of a state that is not in the set.
    pub fn digest(&self, rest: &[u8]) -> Digest {
        let mut hasher = blake3::Hasher::new();
        Digest(hasher.update(self.0.as_flattened()).update(rest).finalize().into())
    }

    fn combine(&mut self, element: &[u8], operation: impl Fn(u16, u16) -> u16) {
        let mut expanded = [[0; 2]; LANES];
        // A key stream, since BLAKE3's own long output takes several times as long without AVX-512.
        let mut stream =
            Ctr32LE::<Aes256Enc>::new(blake3::hash(element).as_bytes().into(), &Default::default());
        stream.write_keystream(expanded.as_flattened_mut());
        for (sum, lane) in Arc::make_mut(&mut self.0).iter_mut().zip(&expanded) {
            *sum = operation(u16::from_le_bytes(*sum), u16::from_le_bytes(*lane)).to_le_bytes();
        }
    }
}
