//! The files that stand in for a resource's Secrets.

use std::path::Path;

use anyhow::{Context, Result};
use quorate_access::ResourceFolder;
use quorate_admin::tls::Credentials;
use quorate_crds::names::{CLUSTER_ID_KEY, DEFAULT_USER};
use quorate_crds::{CommonSpec, Role};
use quorate_supervisor::{Grant, Identity};

use super::files;

/// An identity that cannot be read is an error: a new one would disown the data.
pub fn load_or_create_identity(folder: &ResourceFolder) -> Result<Identity> {
    let path = folder.identity();
    if let Some(json) = files::read(&path)? {
        return serde_json::from_str(&json).with_context(|| format!("reading {}", path.display()));
    }
    let identity = Identity::generate()?;
    save_identity(folder, &identity)?;
    // The folders above it are new too.
    files::sync_folder(&folder.run.resources())?;
    files::sync_folder(folder.run.path())?;
    Ok(identity)
}

pub fn save_identity(folder: &ResourceFolder, identity: &Identity) -> Result<()> {
    files::replace(&folder.identity(), serde_json::to_vec_pretty(identity)?)
}

/// Writes the clients' and the administrator's credentials, unless good ones are there.
pub fn ensure_credentials(
    folder: &ResourceFolder,
    identity: &Identity,
    spec: &CommonSpec,
    server_ca: Option<&str>,
) -> Result<()> {
    let clients = folder.client_credentials();
    let users = spec.client_certificates.iter().map(|it| {
        (
            clients.join("users").join(&it.name),
            Grant { user: &it.name, key_prefix: it.prefix.as_deref() },
        )
    });
    for (path, grant) in
        users.chain([(clients.clone(), Grant { user: DEFAULT_USER, key_prefix: None })])
    {
        ensure_issued(&path, |found| identity.client(found, grant, server_ca))?;
    }
    ensure_issued(&folder.admin_credentials(), |found| identity.administrator(found))?;
    let cluster_id = folder.admin_credentials().join(CLUSTER_ID_KEY);
    if files::read(&cluster_id)?.as_ref() != Some(&identity.cluster_id) {
        files::replace(&cluster_id, &identity.cluster_id)?;
    }
    Ok(())
}

pub fn ensure_token(
    folder: &ResourceFolder,
    identity: &Identity,
    role: &Role,
    member: &str,
) -> Result<String> {
    let holder = role.token_holder(member);
    let path = folder.token(holder);
    if let Some(token) = files::read(&path)?.filter(|token| identity.has_issued_token(token)) {
        return Ok(token);
    }
    let token = identity.issue_token(holder, !role.has_disk)?;
    path.parent().map_or(Ok(()), files::create_folder)?;
    files::replace(&path, &token)?;
    Ok(token)
}

fn ensure_issued(
    folder: &Path,
    renew: impl Fn(Option<Credentials>) -> Result<Credentials>,
) -> Result<()> {
    let found = Credentials::from_files(|name| files::read(&folder.join(name)).ok()?).ok();
    let current = renew(found.clone())?;
    if found.as_ref() != Some(&current) {
        files::create_folder(folder)?;
        for (name, contents) in current.files() {
            files::replace(&folder.join(name), contents)?;
        }
    }
    Ok(())
}
