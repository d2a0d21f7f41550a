//! A backup in a local file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use quorate_access::Target;
use quorate_admin::backup::{Verified, Verifier};
use quorate_manager::StateCopy;
use tempfile::NamedTempFile;

use super::bar_of_bytes;

const READ_BYTES: usize = 1 << 20;

/// One that has been found whole.
pub struct BackupFile {
    pub path: PathBuf,
    pub verified: Verified,
}

impl BackupFile {
    pub fn open(path: &Path) -> Result<Self> {
        let read = || -> io::Result<Verifier> {
            let (mut file, mut verifier) =
                (BufReader::with_capacity(READ_BYTES, File::open(path)?), Verifier::default());
            while let part @ [_, ..] = file.fill_buf()? {
                verifier.update(part);
                let length = part.len();
                file.consume(length);
            }
            Ok(verifier)
        };
        let verifier = read().with_context(|| format!("reading {}", path.display()))?;
        let verified = verifier.finish().map_err(|error| anyhow!("{} {error}", path.display()))?;
        Ok(Self { path: path.into(), verified })
    }

    /// The file appears only once it is whole and on disk, and never in place of another.
    pub async fn save(target: &Target, copy: &StateCopy, path: &Path) -> Result<Self> {
        ensure!(!path.exists(), "{} exists already", path.display());
        let path = std::path::absolute(path)?;
        let folder = path.parent().context("the path names no file")?;
        let writing = || format!("writing {}", path.display());
        let mut draft = NamedTempFile::new_in(folder).with_context(writing)?;
        let asking =
            async { anyhow::Ok(target.admin(&copy.via).await?.backup(copy.taking).await?) };
        let mut download = asking.await.with_context(|| format!("asking {}", copy.via))?;
        let bar = bar_of_bytes(format!("copying {}", copy.holder), download.bytes);
        while let Some(part) = download.next().await? {
            draft.write_all(&part).with_context(writing)?;
            bar.inc(part.len() as u64);
        }
        let verified =
            download.finish().map_err(|error| anyhow!("what {} sent {error}", copy.via))?;
        let keep = || {
            draft.as_file().sync_all()?;
            draft.persist_noclobber(&path)?;
            File::open(folder)?.sync_all()
        };
        keep().with_context(writing)?;
        Ok(Self { path, verified })
    }

    /// Its name to the members and in the status, which moving the file does not change.
    pub fn label(&self) -> String {
        format!("the file with checksum {}", self.verified.checksum)
    }
}
