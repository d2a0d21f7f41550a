use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use quorate_replica::storage::{Disk, DiskFile};

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// Holds the lock.
    handle: Arc<File>,
}

pub struct FolderFile(File);

impl Folder {
    /// Two processes on one disk would be two voters with one incarnation, so the second is
    /// refused.
    pub fn lock(path: &Path) -> io::Result<Self> {
        if !path.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            File::open(path.join(".."))?.sync_all()?;
        }
        let handle = File::open(path)?;
        handle
            .try_lock()
            .map_err(|error| io::Error::other(format!("another process uses it: {error}")))?;
        Ok(Self { path: path.into(), handle: Arc::new(handle) })
    }
}

impl Disk for Folder {
    type File = FolderFile;

    fn create(&self, name: &str) -> io::Result<FolderFile> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path.join(name)).map(FolderFile)
    }

    fn open(&self, name: &str) -> io::Result<Option<FolderFile>> {
        match File::open(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(FolderFile).map(Some),
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        fs::remove_file(self.path.join(name))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.path)?;
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}

impl DiskFile for FolderFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.metadata()?.len())
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(into, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}
