use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use quorate_replica::storage::{Disk, DiskFile};

#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// Holds the lock.
    handle: Arc<File>,
}

/// It keeps out of the page cache. A member reads its files only to start and to scrub them, a scrub
/// should see the disk, and fresh pages cost more than the writes do.
pub struct FolderFile {
    file: File,
    written_to: AtomicU64,
    released_to: AtomicU64,
}

/// The ends of a file stay cached, since the log rewrites parts of pages at both.
const CACHED_END_BYTES: u64 = 512 << 10;
const RELEASED_AT_ONCE_BYTES_MIN: u64 = 1 << 20;

impl FolderFile {
    fn new(file: File) -> Self {
        Self { file, written_to: 0.into(), released_to: CACHED_END_BYTES.into() }
    }

    fn release_behind(&self, position: u64) {
        let (from, to) =
            (self.released_to.load(Relaxed), position.saturating_sub(CACHED_END_BYTES));
        if to >= from + RELEASED_AT_ONCE_BYTES_MIN {
            self.released_to.store(to, Relaxed);
            // It is only advice. From the start again, since a page across the last end was kept.
            #[cfg(target_os = "linux")]
            let _ = nix::fcntl::posix_fadvise(
                &self.file,
                CACHED_END_BYTES.cast_signed(),
                (to - CACHED_END_BYTES).cast_signed(),
                nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED,
            );
        }
    }
}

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
        options.open(self.path.join(name)).map(FolderFile::new)
    }

    fn open(&self, name: &str) -> io::Result<Option<FolderFile>> {
        match File::open(self.path.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            opened => opened.map(FolderFile::new).map(Some),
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
        Ok(self.file.metadata()?.len())
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        self.release_behind(offset);
        self.file.read_at(into, offset)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.written_to.fetch_max(offset + bytes.len() as u64, Relaxed);
        self.file.write_all_at(bytes, offset)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map(|()| self.release_behind(self.written_to.load(Relaxed)))
    }
}
