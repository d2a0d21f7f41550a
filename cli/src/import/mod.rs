//! `quorate import`. It builds the store here, checks it against etcd, and restores it as a backup.

mod etcd;

use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use quorate_access::Target;
use quorate_services::kv::{Caller, Command, Query, Question, Response, Store, pb};
use quorate_services::{RULES_VERSION, Settings, StateMachine, backup};
use tempfile::NamedTempFile;

use crate::arguments::Import;
use crate::backups::{BackupFile, await_blank, found_from, progress_bar};
use crate::status::size;
use etcd::{Etcd, Inventory, from_key};

const BCRYPT_COST: u32 = 10;
const CHANGED: &str = "etcd has changed meanwhile";
const KEYS: &str = "{human_pos}/{human_len} keys";

pub async fn import(target: &Target, options: &Import) -> Result<()> {
    ensure!(
        target.resource().await?["spec"]["protocol"] != "PerKey",
        "a store with protocol PerKey has no revisions, leases or users, so it cannot hold etcd's data"
    );
    let (name, quota_bytes) = (target.name(), await_blank(target).await?);
    let reading = async {
        let etcd = Etcd::connect(options).await?;
        anyhow::Ok((etcd.inventory().await?, etcd))
    };
    let (inventory, etcd) = reading.await.with_context(|| format!("reading {}", options.from))?;

    let mut store = Store::importing(inventory.revision);
    // The manager replaces these with the spec's.
    let (rules_version, history_seconds, token_seconds) = (RULES_VERSION, None, 300);
    store.configure(Settings { rules_version, quota_bytes, history_seconds, token_seconds });
    let skipped = copy_tables(&mut store, &inventory, &etcd)?;
    let copying = copy_keys(&mut store, &inventory, &etcd, quota_bytes).await;
    ensure!(
        etcd.inventory().await? == inventory,
        "{CHANGED}, so nothing was imported. Stop its writers first"
    );
    copying?;
    if inventory.has_authentication {
        run(&mut store, Command::AuthEnable(pb::Empty {}))?;
    }

    let file = write_backup(&store)?;
    let seed = found_from(target, Some(&BackupFile::open(file.path())?)).await?;
    let seed = seed.context("no member said what it had received")?;
    store.resume_at(seed.revision);
    ensure!(
        store.digest().0 == seed.genesis.digest,
        "the members hold another state than was sent"
    );
    let Inventory { revision, keys, leases, roles, users, .. } = &inventory;
    ensure!(
        etcd.inventory().await? == inventory,
        "{CHANGED}, and {name} has only its revision {revision}. Stop its writers, and import into a new resource"
    );
    let (leases, roles, users, now) =
        (leases.len(), roles.len(), users.len(), store.usage().revision);
    let skipped: String = skipped.iter().map(|what| format!("skipped: {what}\n")).collect();
    crate::print(format!(
        "imported and verified {keys} keys, {leases} leases, {users} users and {roles} roles of revision {revision}\n\
         {skipped}{name} serves, from revision {now}\n"
    ))
}

/// Gives what it had to leave out.
fn copy_tables(store: &mut Store, inventory: &Inventory, etcd: &Etcd) -> Result<Vec<String>> {
    let mut skipped = vec![format!("the history before revision {}", inventory.revision)];
    for (&id, &ttl) in &inventory.leases {
        run(store, Command::LeaseGrant(pb::LeaseGrantRequest { id, ttl }))?;
    }
    for (name, permissions) in &inventory.roles {
        run(store, Command::RoleAdd(pb::Name { name: name.clone() }))?;
        // The role root needs none, and etcd makes one up for it.
        for permission in permissions.iter().filter(|_| name != "root") {
            let request = pb::RoleGrantPermissionRequest {
                name: name.clone(),
                perm: Some(permission.clone()),
            };
            if run(store, Command::RoleGrantPermission(request)).is_err() {
                skipped.push(format!(
                    "a malformed permission of the role {name}, for \"{}\"",
                    permission.key.escape_ascii()
                ));
            }
        }
    }
    for (name, roles) in &inventory.users {
        // No password matches an empty hash.
        let hashed_password = match etcd.login.as_ref().filter(|(user, _)| user == name) {
            Some((_, password)) => bcrypt::hash(password, BCRYPT_COST)?,
            None => {
                skipped.push(format!("the password of {name}, which etcd does not give out"));
                String::new()
            }
        };
        run(
            store,
            Command::UserAdd(pb::UserAddRequest {
                name: name.clone(),
                hashed_password,
                ..Default::default()
            }),
        )?;
        for role in roles {
            run(
                store,
                Command::UserGrantRole(pb::UserGrantRoleRequest {
                    user: name.clone(),
                    role: role.clone(),
                }),
            )?;
        }
    }
    Ok(skipped)
}

/// It reads etcd twice: to copy, and to compare with what a client would read from the copy.
async fn copy_keys(
    store: &mut Store,
    inventory: &Inventory,
    etcd: &Etcd,
    quota_bytes: u64,
) -> Result<()> {
    let bar = progress_bar("copying", inventory.keys as u64, KEYS);
    let copy = |page: &[pb::KeyValue]| {
        ensure!(
            page.iter().all(|found| store.adopt(found)),
            "a key has a lease that etcd does not list"
        );
        bar.inc(page.len() as u64);
        let quota = size(quota_bytes);
        ensure!(
            store.usage().live_bytes <= quota_bytes,
            "etcd holds more than the store's quota of {quota}"
        );
        Ok(())
    };
    etcd.each_page(inventory.revision, copy).await?;

    let bar = progress_bar("verifying", inventory.keys as u64, KEYS);
    let compare = |page: &[pb::KeyValue]| {
        let Some(first) = page.first() else { return Ok(()) };
        let range = pb::RangeRequest { limit: page.len() as i64, ..from_key(first.key.clone()) };
        let copied =
            store.read(&Question { caller: Caller::Anonymous, query: Query::Range(range) })?;
        let is_same = matches!(copied, Ok(Response::Range(copied)) if copied.kvs == page);
        ensure!(
            is_same,
            "the copy differs from etcd, at or after \"{}\"",
            first.key.escape_ascii()
        );
        bar.inc(page.len() as u64);
        Ok(())
    };
    etcd.each_page(inventory.revision, compare).await?;
    ensure!(
        store.usage().keys == inventory.keys as u64,
        "the copy has another number of keys than etcd"
    );
    Ok(())
}

fn run(store: &mut Store, command: Command) -> Result<()> {
    store
        .apply(&command.encode())?
        .map(drop)
        .map_err(|error| anyhow!("the store refuses a lease, role or user: {error}"))
}

fn write_backup(store: &Store) -> Result<NamedTempFile> {
    let (mut file, mut written) = (NamedTempFile::new()?, Ok(()));
    backup::write(store, |part, _| {
        written = file.write_all(&part);
        written.is_ok()
    })?;
    written.with_context(|| format!("writing {}", file.path().display()))?;
    Ok(file)
}
