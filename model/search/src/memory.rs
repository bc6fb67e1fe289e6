//! How much memory the process has, and how much more it may take. Only Linux tells.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::atomic::AtomicU64;

/// The resident bytes of this process.
pub fn resident() -> Option<u64> {
    field(&read_to_string("/proc/self/status").ok()?, "VmRSS:").map(|kibibytes| kibibytes << 10)
}

/// The resident size at which a search stops unless told to stop sooner.
pub(crate) fn ceiling() -> Option<u64> {
    let free = [machine_free(), control_groups_free(), address_space_free()];
    Some(resident()? + free.into_iter().flatten().min()? / 5 * 4)
}

fn machine_free() -> Option<u64> {
    field(&read_to_string("/proc/meminfo").ok()?, "MemAvailable:").map(|kibibytes| kibibytes << 10)
}

/// Under `ulimit -v`. Allocators reserve more than they touch, so only half counts.
fn address_space_free() -> Option<u64> {
    let limit = field(&read_to_string("/proc/self/limits").ok()?, "Max address space")?;
    let used = field(&read_to_string("/proc/self/status").ok()?, "VmSize:")? << 10;
    Some(limit.saturating_sub(used) / 2)
}

fn control_groups_free() -> Option<u64> {
    groups_free(Path::new("/sys/fs/cgroup"), &read_to_string("/proc/self/cgroup").ok()?)
}

/// The least room in any control group of the process, or above one.
fn groups_free(root: &Path, memberships: &str) -> Option<u64> {
    let rooms = memberships.lines().filter_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, limit, usage, cache) = match controllers {
            "" => (root.to_owned(), "memory.max", "memory.current", "inactive_file "),
            _ if controllers.split(',').any(|name| name == "memory") => (
                root.join("memory"),
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_inactive_file ",
            ),
            _ => return None,
        };
        let room = |group: &Path| {
            let read = |name, key| field(&read_to_string(root.join(group).join(name)).ok()?, key);
            let used = read(usage, "")?.saturating_sub(read("memory.stat", cache).unwrap_or(0));
            Some(read(limit, "")?.saturating_sub(used))
        };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(room).min()
    });
    rooms.min()
}

/// The number that follows `key` at the start of a line.
fn field(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?.parse().ok()
}

/// A table that will be read at random.
pub(crate) fn zeroed<T: Default>(len: usize) -> Box<[T]> {
    let mut slots = Vec::with_capacity(len);
    prefer_huge_pages(slots.spare_capacity_mut());
    slots.resize_with(len, T::default);
    slots.into()
}

/// Starts to fetch a line that is needed once, and so should push nothing out of the larger caches.
#[inline]
pub(crate) fn fetch_once(slot: &AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code, unused_unsafe)]
    // SAFETY: every x86-64 has SSE, and a prefetch changes no contents.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_NTA, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_NTA>(slot.as_ptr().cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    std::hint::black_box(slot.load(std::sync::atomic::Ordering::Relaxed));
}

/// Huge pages save most misses of the TLB.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages<T>(room: &mut [std::mem::MaybeUninit<T>]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = room.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(room).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `room`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages<T>(_: &mut [std::mem::MaybeUninit<T>]) {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_control_group_decides() {
        let root = tempfile::tempdir().unwrap();
        let write = |path: &str, text: &str| {
            let path = root.path().join(path);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("jobs/memory.max", "1000\n");
        write("jobs/memory.current", "700\n");
        write("jobs/memory.stat", "anon 500\ninactive_file 200\n");
        write("jobs/one/memory.max", "max\n");
        write("jobs/one/memory.current", "100\n");
        assert_eq!(groups_free(root.path(), "0::/jobs/one\n"), Some(500));
        assert_eq!(groups_free(root.path(), "0::/other\n"), None);

        write("memory/memory.limit_in_bytes", "300\n");
        write("memory/memory.usage_in_bytes", "100\n");
        assert_eq!(groups_free(root.path(), "5:cpu:/\n4:memory:/container\n"), Some(200));
    }
}
