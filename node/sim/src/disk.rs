//! A disk that keeps only its promises. A power cut drops or tears whatever was not synced.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::rc::Rc;

use fastrand::Rng;
use quorate_replica::storage::{Disk, DiskFile};

/// Far smaller than a real one, so that small writes tear too.
const SECTOR_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct SimDisk(Rc<RefCell<Folder>>);

pub struct SimFile {
    disk: SimDisk,
    inode: Inode,
}

type Inode = Rc<RefCell<Contents>>;
type Names = BTreeMap<String, Inode>;

#[derive(Default)]
struct Folder {
    names: Names,
    /// The names at the last sync, and after each change since. Any of them may be what survives.
    versions: Vec<Names>,
    /// How many more changes succeed. After that they all fail, as if the power had gone.
    fuse: Option<u32>,
    ignores_folder_syncs: bool,
}

#[derive(Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<std::ops::Range<usize>>,
}

impl Contents {
    fn persist(&mut self, range: std::ops::Range<usize>) {
        self.durable.resize(self.durable.len().max(range.end), 0);
        self.durable[range.clone()].copy_from_slice(&self.cached[range]);
    }
}

impl SimDisk {
    /// Another disk with what a process would now read from this one.
    pub fn copy(&self) -> Self {
        let copy = |(name, inode): (&String, &Inode)| {
            let cached = inode.borrow().cached.clone();
            (
                name.clone(),
                Rc::new(Contents { durable: cached.clone(), cached, unsynced: vec![] }.into()),
            )
        };
        let names = self.0.borrow().names.iter().map(copy).collect();
        Self(Rc::new(Folder { names, ..Folder::default() }.into()))
    }

    pub fn fail_after(&self, changes: u32) {
        self.0.borrow_mut().fuse = Some(changes);
    }

    /// The process died and the machine did not: unsynced writes stay in the cache.
    pub fn crash_process(&self) {
        self.0.borrow_mut().fuse = None;
    }

    pub fn cut_power(&self, rng: &mut Rng) {
        let folder = &mut *self.0.borrow_mut();
        folder.fuse = None;
        if !folder.versions.is_empty() {
            folder.names = folder.versions.swap_remove(rng.usize(..folder.versions.len()));
            folder.versions.clear();
        }
        for inode in folder.names.values() {
            let contents = &mut *inode.borrow_mut();
            for write in std::mem::take(&mut contents.unsynced) {
                let percent_kept = [0, 50, 95, 100][rng.usize(..4)];
                for start in
                    write.clone().step_by(SECTOR_BYTES).filter(|_| rng.u8(..100) < percent_kept)
                {
                    contents.persist(start..write.end.min(start + SECTOR_BYTES));
                }
            }
            contents.cached.clone_from(&contents.durable);
        }
    }

    /// Changes a file behind its user's back.
    pub fn rot(&self, name: &str, change: impl Fn(&mut Vec<u8>)) {
        let folder = self.0.borrow();
        let contents = &mut *folder.names[name].borrow_mut();
        change(&mut contents.cached);
        contents.durable.clone_from(&contents.cached);
        contents.unsynced.clear();
    }

    pub(crate) fn ignore_folder_syncs(&self) {
        self.0.borrow_mut().ignores_folder_syncs = true;
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    fn burn_fuse(&self) -> io::Result<()> {
        if let Some(left) = &mut self.0.borrow_mut().fuse {
            *left = left.checked_sub(1).ok_or_else(|| io::Error::other("the power is gone"))?;
        }
        Ok(())
    }

    fn change_names(&self, change: impl FnOnce(&mut Names)) -> io::Result<()> {
        self.burn_fuse()?;
        let folder = &mut *self.0.borrow_mut();
        if folder.versions.is_empty() {
            folder.versions.push(folder.names.clone());
        }
        change(&mut folder.names);
        folder.versions.push(folder.names.clone());
        Ok(())
    }
}

impl Disk for SimDisk {
    type File = SimFile;

    fn create(&self, name: &str) -> io::Result<SimFile> {
        let inode = Inode::default();
        self.change_names(|names| drop(names.insert(name.into(), inode.clone())))?;
        Ok(SimFile { disk: self.clone(), inode })
    }

    fn open(&self, name: &str) -> io::Result<Option<SimFile>> {
        let inode = self.0.borrow().names.get(name).cloned();
        Ok(inode.map(|inode| SimFile { disk: self.clone(), inode }))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change_names(|names| {
            let inode = names.remove(from).expect("only a file that exists is renamed");
            names.insert(to.into(), inode);
        })
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.change_names(|names| drop(names.remove(name)))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.0.borrow().names.keys().cloned().collect())
    }

    fn sync_folder(&self) -> io::Result<()> {
        self.burn_fuse()?;
        let folder = &mut *self.0.borrow_mut();
        if !folder.ignores_folder_syncs {
            folder.versions.clear();
        }
        Ok(())
    }
}

impl DiskFile for SimFile {
    fn size(&self) -> io::Result<u64> {
        Ok(self.inode.borrow().cached.len() as u64)
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> io::Result<usize> {
        io::Read::read(
            &mut self.inode.borrow().cached.get(offset as usize..).unwrap_or_default(),
            into,
        )
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.disk.burn_fuse()?;
        let contents = &mut *self.inode.borrow_mut();
        let range = offset as usize..offset as usize + bytes.len();
        contents.cached.resize(contents.cached.len().max(range.end), 0);
        contents.cached[range.clone()].copy_from_slice(bytes);
        if contents.unsynced.last() != Some(&range) {
            contents.unsynced.push(range);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        self.disk.burn_fuse()?;
        let contents = &mut *self.inode.borrow_mut();
        for write in std::mem::take(&mut contents.unsynced) {
            contents.persist(write);
        }
        Ok(())
    }
}
