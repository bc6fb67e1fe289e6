//! File systems of their own, which can be filled or made read-only.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};

const ROOMY: &str = "size=8g,nr_inodes=4m";
const NONE: Option<&str> = None;

/// A tmpfs. Only the calling thread sees it, and what that starts from now on.
pub struct Disk(PathBuf);

impl Disk {
    /// `None` if this user may not mount.
    pub fn mount(path: &Path) -> Option<Self> {
        thread_local!(static HAS_OWN_MOUNTS: OnceCell<bool> = const { OnceCell::new() });
        let separate = || {
            let private = MsFlags::MS_REC | MsFlags::MS_PRIVATE;
            unshare(CloneFlags::CLONE_NEWNS)
                .and_then(|()| mount(NONE, "/", NONE, private, NONE))
                .is_ok()
        };
        HAS_OWN_MOUNTS.with(|it| *it.get_or_init(separate)).then_some(())?;
        fs::create_dir_all(path).unwrap();
        mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::empty(), Some(ROOMY)).ok()?;
        Some(Self(path.into()))
    }

    fn remount(&self, flags: MsFlags, options: &str) -> nix::Result<()> {
        mount(NONE, &self.0, NONE, flags | MsFlags::MS_REMOUNT, Some(options))
    }

    /// Leaves no block and no inode.
    pub fn fill(&self) {
        // It cannot be made smaller than what it holds, and that may grow meanwhile.
        super::until("the disk is full", || {
            let it = rustix::fs::statvfs(&self.0).unwrap();
            let (blocks, inodes) = ((it.f_blocks - it.f_bfree).max(1), it.f_files - it.f_ffree);
            self.remount(MsFlags::empty(), &format!("nr_blocks={blocks},nr_inodes={inodes}"))
                .is_ok()
        });
    }

    pub fn make_read_only(&self) {
        super::until("it is read-only", || self.remount(MsFlags::MS_RDONLY, ROOMY).is_ok());
    }

    pub fn mend(&self) {
        self.remount(MsFlags::empty(), ROOMY).unwrap();
    }
}

impl Drop for Disk {
    /// A failing test's files are copied to the file system below.
    fn drop(&mut self) {
        let copy = self.0.with_extension("kept");
        if std::thread::panicking() {
            Command::new("cp").arg("-a").args([&self.0, &copy]).status().ok();
        }
        umount2(&self.0, MntFlags::MNT_DETACH).ok();
        fs::rename(copy, &self.0).ok();
    }
}
