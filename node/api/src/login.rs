//! Passwords and tokens. Neither ever reaches the log: it gets their hashes.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};

use base64::prelude::{BASE64_STANDARD, Engine};
use quorate_services::kv::{Caller, Command, Error, Query, TokenHash, pb};
use tokio::sync::Semaphore;

use crate::session::{Failure, Session};
use crate::{KvBackend, Unavailable};

/// As in etcd: about 60 ms.
const BCRYPT_COST: u32 = 10;
/// bcrypt ignores the rest.
pub(crate) const PASSWORD_BYTES_MAX: usize = 72;
/// Anybody can ask for a hash, so they may take no more than one core.
const HASHES_RUNNING_MAX: usize = 1;
const HASHES_WAITING_MAX: usize = 128;
const REMEMBERED_MAX: usize = 4096;

pub(crate) struct Logins {
    waiting: Semaphore,
    running: Arc<Semaphore>,
    renewing: Mutex<HashSet<TokenHash>>,
    /// The token behind each `Basic` header, so that not every request pays for bcrypt.
    remembered: Mutex<HashMap<blake3::Hash, Caller>>,
    salt: [u8; 32],
}

impl Default for Logins {
    fn default() -> Self {
        Self {
            waiting: Semaphore::new(HASHES_WAITING_MAX),
            running: Arc::new(Semaphore::new(HASHES_RUNNING_MAX)),
            renewing: Mutex::default(),
            remembered: Mutex::default(),
            salt: random(),
        }
    }
}

pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl Logins {
    pub async fn hash(&self, password: String) -> Result<String, Unavailable> {
        let hash = move || bcrypt::hash(password, BCRYPT_COST).expect("the cost is in range");
        self.run(hash).await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let _place = self.waiting.try_acquire().map_err(|_| Unavailable::Overloaded)?;
        // The thread holds the turn, since it goes on when its caller hangs up.
        let turn = self.running.clone().acquire_owned().await;
        let done = tokio::task::spawn_blocking(move || (work(), turn)).await;
        done.map(|(outcome, _)| outcome).map_err(|_| Unavailable::Stopped)
    }
}

impl<B: KvBackend> Session<B> {
    pub async fn log_in(
        &self,
        name: String,
        password: String,
    ) -> Result<pb::AuthenticateResponse, Failure> {
        let pb::Credential { password_hash, .. } =
            self.read(Query::Credential(name.clone())).await?;
        let expected = password_hash.clone();
        let is_right = move || {
            password.len() <= PASSWORD_BYTES_MAX
                && bcrypt::verify(password, &expected).unwrap_or(false)
        };
        if !self.shared().logins.run(is_right).await? {
            return Err(Error::AuthFailed.into());
        }
        let token = format!("{:032x}", u128::from_le_bytes(random()));
        let token_hash = hash_of(token.as_bytes()).to_vec().into();
        let login = Command::Login(pb::Login { name, password_hash, token_hash });
        let pb::Ack { header } = self.submit(login).await?;
        Ok(pb::AuthenticateResponse { header, token })
    }

    /// `credentials` are a token, alone or after `Bearer`, or a name and password after `Basic`.
    pub async fn caller_with(&self, credentials: &[u8]) -> Result<Caller, Failure> {
        let (scheme, rest) = match credentials.iter().position(|byte| *byte == b' ') {
            Some(space) => (&credentials[..space], credentials[space..].trim_ascii()),
            None => (&[][..], credentials),
        };
        if scheme.eq_ignore_ascii_case(b"basic") {
            self.caller_with_password(rest).await
        } else if rest.is_empty() {
            Ok(self.caller.clone())
        } else {
            Ok(self.keep_alive(hash_of(rest)))
        }
    }

    async fn caller_with_password(&self, encoded: &[u8]) -> Result<Caller, Failure> {
        let logins = &self.shared().logins;
        let key = blake3::keyed_hash(&logins.salt, encoded);
        let (known, feed) = (lock(&logins.remembered).get(&key).cloned(), self.feed()?);
        if let Some(caller) = known.filter(|caller| feed.is_token_ageing(caller) == Some(false)) {
            return Ok(caller);
        }
        let text = BASE64_STANDARD.decode(encoded).ok().and_then(|it| String::from_utf8(it).ok());
        let (name, password) = text.as_ref().and_then(|it| it.split_once(':')).unwrap_or_default();
        let caller = match self.log_in(name.into(), password.into()).await {
            Err(Failure::Refused(Error::AuthNotEnabled)) => return Ok(self.caller.clone()),
            outcome => Caller::Token(hash_of(outcome?.token.as_bytes())),
        };
        let mut remembered = lock(&logins.remembered);
        if remembered.len() >= REMEMBERED_MAX {
            remembered.clear();
        }
        remembered.insert(key, caller.clone());
        Ok(caller)
    }

    /// Use prolongs a token, as in etcd. Some clients never log in a second time.
    fn keep_alive(&self, hash: TokenHash) -> Caller {
        let caller = Caller::Token(hash);
        let is_ageing = self.feed().is_ok_and(|feed| feed.is_token_ageing(&caller) == Some(true));
        if is_ageing && lock(&self.shared().logins.renewing).insert(hash) {
            let mut session = self.clone();
            session.caller = caller.clone();
            tokio::spawn(async move {
                // If it fails, the next use tries again.
                let _ = session.submit::<pb::Ack>(Command::RenewToken(pb::Empty {})).await;
                lock(&session.shared().logins.renewing).remove(&hash);
            });
        }
        caller
    }
}

fn hash_of(token: &[u8]) -> TokenHash {
    blake3::hash(token).into()
}
