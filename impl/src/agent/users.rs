//! Running tasks as their own users, under `--switch-user`.

use std::ffi::CString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::unistd::{self, User};

pub fn find(name: &str) -> Result<User> {
    let found = User::from_name(name).with_context(|| format!("cannot look {name:?} up"))?;
    found.with_context(|| format!("the agent's machine has no user {name:?}"))
}

/// Makes this process the user's for good, with the user's groups and no others.
pub fn switch_to(user: &User) -> Result<()> {
    if user.uid != unistd::geteuid() {
        unistd::initgroups(&CString::new(&*user.name)?, user.gid)?;
        unistd::setgid(user.gid)?;
        unistd::setuid(user.uid)?;
    }
    Ok(())
}

/// Gives the user a file or directory, but not what it holds.
pub fn hand_over(path: &Path, user: &User) -> Result<()> {
    chown(path, Some(user.uid.as_raw()), Some(user.gid.as_raw()))
        .with_context(|| format!("cannot give {} to {:?}", path.display(), user.name))
}

/// Lets everybody pass through the directory, though not list it.
pub fn let_users_through(directory: &Path) -> Result<()> {
    change_mode(directory, |mode| mode | 0o011)
}

pub fn keep_others_out(path: &Path) -> Result<()> {
    change_mode(path, |mode| mode & !0o007)
}

fn change_mode(path: &Path, change: impl Fn(u32) -> u32) -> Result<()> {
    let changed = path.metadata().and_then(|it| match it.permissions().mode() {
        mode if change(mode) == mode => Ok(()),
        mode => fs::set_permissions(path, Permissions::from_mode(change(mode))),
    });
    changed.with_context(|| format!("cannot change the mode of {}", path.display()))
}

/// Opens the work directory to tasks' users. Its own mode may be all that has hidden what it holds,
/// so the agent's `own` files are closed first, and the first time the `tasks` directories too.
pub fn open_up(work: &Path, own: Vec<PathBuf>, tasks: impl FnOnce() -> Vec<PathBuf>) -> Result<()> {
    let was_closed = work.metadata()?.permissions().mode() & 0o001 == 0;
    let private = own.into_iter().chain(was_closed.then(tasks).into_iter().flatten());
    for path in private.filter(|it| it.exists()) {
        keep_others_out(&path).unwrap_or_else(|error| tracing::warn!("{error:#}"));
    }
    let_users_through(work)
}
