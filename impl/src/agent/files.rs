//! Naming, listing and deleting directories that tasks have been let into.

use std::ffi::CString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use reckon_wire::ids::check_id;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, chmodat, fchmod, fstat, openat, unlinkat};
use rustix::io::Errno;

const MOST_NAMED_IN_A_WARNING: usize = 10;

/// The master has checked every name. The agent's disk does not depend on that.
pub fn inside(directory: &Path, name: &str) -> Result<PathBuf> {
    check_id("directory", name).map_err(anyhow::Error::msg)?;
    Ok(directory.join(name))
}

/// All that can be listed in these directories.
pub fn entries(directories: &[PathBuf]) -> Vec<PathBuf> {
    let listings = directories.iter().filter_map(|it| fs::read_dir(it).ok());
    listings.flatten().flatten().map(|entry| entry.path()).collect()
}

/// The entries that are directories, and not links to one.
pub fn children(directories: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = entries(directories);
    found.retain(|path| path.symlink_metadata().is_ok_and(|it| it.is_dir()));
    found
}

/// Tells a file from its copies, for as long as the machine or container stays up.
pub fn fingerprint(path: &Path) -> io::Result<String> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let processes = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let file = path.metadata()?;
    Ok(format!("{}/{}/{}/{}", boot.trim(), processes.display(), file.dev(), file.ino()))
}

/// Warns once of all these, if there are any.
pub fn warn_of(what: &str, paths: &[PathBuf]) {
    let (named, others) = paths.split_at(paths.len().min(MOST_NAMED_IN_A_WARNING));
    match (named, others.len()) {
        ([], _) => {}
        (_, 0) => tracing::warn!("{what}: {named:?}"),
        (_, others) => tracing::warn!("{what}: {named:?} and {others} more"),
    }
}

/// A directory that is being emptied.
struct Level {
    inode: u64,
    names: Vec<CString>,
}

/// Deletes all that it can of a tree, and returns the first error.
///
/// `fs::remove_dir_all` will not do for what a task has made. It stops at a read-only directory,
/// enters mount points, and overflows the stack on a deep tree.
pub fn delete(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
    let mut here = OwnedFd::from(fs::File::open(parent)?);
    let names = vec![CString::new(name.as_bytes())?];
    let mut levels = vec![Level { inode: fstat(&here)?.st_ino, names }];
    let mut outcome = Ok(());
    loop {
        let depth = levels.len() - 1;
        let removed = if let Some(name) = levels[depth].names.last() {
            let removed = unlinkat(&here, name, AtFlags::empty())
                .or_else(|_| unlinkat(&here, name, AtFlags::REMOVEDIR));
            let is_mount_point = removed == Err(Errno::BUSY) && depth > 0;
            if removed.is_err()
                && !is_mount_point
                && let Ok((directory, level)) = enter(&here, name)
            {
                here = directory;
                levels.push(level);
                continue;
            }
            removed
        } else if depth == 0 {
            return Ok(outcome?);
        } else {
            levels.pop();
            here = openat(&here, "..", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
            let Level { inode, names } = &levels[depth - 1];
            if fstat(&here)?.st_ino != *inode {
                return Err(io::Error::other("a directory was moved meanwhile"));
            }
            names.last().map_or(Ok(()), |name| unlinkat(&here, name, AtFlags::REMOVEDIR))
        };
        if removed != Err(Errno::NOENT) {
            outcome = outcome.and(removed);
        }
        levels.last_mut().map(|level| level.names.pop());
    }
}

fn enter(parent: &OwnedFd, name: &CString) -> io::Result<(OwnedFd, Level)> {
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let directory = match openat(parent, name, flags, Mode::empty()) {
        Err(Errno::ACCESS) => chmodat(parent, name, Mode::RWXU, AtFlags::empty())
            .and_then(|()| openat(parent, name, flags, Mode::empty())),
        opened => opened,
    }?;
    let status = fstat(&directory)?;
    fchmod(&directory, Mode::from_raw_mode(status.st_mode) | Mode::RWXU).ok();
    let names = Dir::read_from(&directory)?.map(|entry| Ok(entry?.file_name().to_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !matches!(name.as_bytes(), b"." | b".."));
    Ok((directory, Level { inode: status.st_ino, names }))
}

#[test]
fn a_deep_tree_goes_and_what_it_links_to_stays() {
    let root = tempfile::tempdir().unwrap();
    let (tree, kept) = (root.path().join("tree"), root.path().join("kept"));
    fs::create_dir(&tree).unwrap();
    fs::create_dir_all(kept.join("data")).unwrap();
    std::os::unix::fs::symlink(&kept, tree.join("link")).unwrap();
    let mut here = OwnedFd::from(fs::File::open(&tree).unwrap());
    for _ in 0..3000 {
        rustix::fs::mkdirat(&here, "deep", Mode::RWXU).unwrap();
        let next = openat(&here, "deep", OFlags::CLOEXEC, Mode::empty()).unwrap();
        fchmod(std::mem::replace(&mut here, next), Mode::empty()).unwrap();
    }
    // Recursion would overflow so small a stack.
    let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(move || delete(&tree));
    thread.unwrap().join().unwrap().unwrap();
    assert_eq!(entries(&[root.path().into()]), std::slice::from_ref(&kept));
    assert!(kept.join("data").exists());
}
